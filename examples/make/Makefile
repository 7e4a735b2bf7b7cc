# Put model.onnx and samples.npz beside this file. Set QUANTSAT_SERVER to use a service.
QUANTSAT ?= quantsat
.DELETE_ON_ERROR:

# The demands are inputs too, so the result depends on this file.
model.int8.onnx: model.onnx samples.npz Makefile
	$(QUANTSAT) quantize $< --samples samples.npz -o $@ --max-size 0.5
