// Arguments: URL, token, model, samples, output. Prints what a pass and a job gave.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	api "example/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func answer[T any](value T, _ *http.Response, err error) T {
	return must(value, err)
}

func main() {
	url, token, model, samples, output := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	configuration := api.NewConfiguration()
	configuration.Servers = api.ServerConfigurations{{URL: url}}
	client := api.NewAPIClient(configuration)
	compiler, blobs, jobs := client.CompilerAPI, client.BlobsAPI, client.JobsAPI
	ctx := context.WithValue(context.Background(), api.ContextAccessToken, token)
	upload := func(path string) string {
		digest := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(path))))
		return answer(blobs.PutBlob(ctx, digest).Body(must(os.Open(path))).Execute()).Digest
	}

	text := api.MlirText{Text: string(must(io.ReadAll(os.Stdin)))}
	parsed := answer(compiler.ParseMlir(ctx).MlirText(text).Execute())
	pass := api.InferQuantizedTypesRequest{Module: parsed.Module}
	inferred := answer(compiler.InferQuantizedTypes(ctx).InferQuantizedTypesRequest(pass).Execute())
	body := api.ModuleBody{Module: inferred.Module}
	fmt.Print(answer(compiler.PrintMlir(ctx).ModuleBody(body).Execute()).Text)

	request := api.NewQuantizationRequest(upload(model))
	request.SetSamples(upload(samples))
	job := answer(jobs.CreateQuantization(ctx).QuantizationRequest(*request).Execute())
	for job.State == "queued" || job.State == "running" {
		time.Sleep(100 * time.Millisecond)
		job = answer(jobs.GetQuantization(ctx, job.Id).Execute())
	}
	result := job.GetResult()
	quantized := answer(blobs.GetBlob(ctx, result.Model).Execute())
	must(io.Copy(must(os.Create(output)), quantized))
	fmt.Println(result.Report.SizeRatio)
}
