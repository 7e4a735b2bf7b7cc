openapi: 3.1.0
info:
  title: quantsat
  summary: Quantization by constraint solving, and compiler passes over one IR.
  version: 0.1.0
paths:
  /v1/passes/infer-quantized-types:
    post:
      tags:
      - compiler
      summary: Choose a quantized type for every float tensor that has a range.
      operationId: infer_quantized_types
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InferQuantizedTypesRequest'
            example:
              module:
                version: 1
                ops:
                - name: arith.constant
                  results:
                  - id: '0'
                    type: index
                  attributes:
                    value: '1 : index'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferQuantizedTypesResponse'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/passes/hal-canonicalize:
    post:
      tags:
      - compiler
      summary: Fold HAL ops, constants and device switches.
      operationId: hal_canonicalize
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/HalCanonicalizeRequest'
            example:
              module:
                version: 1
                ops:
                - name: arith.constant
                  results:
                  - id: '0'
                    type: index
                  attributes:
                    value: '1 : index'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/HalCanonicalizeResponse'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/passes/memref-calling-convention:
    post:
      tags:
      - compiler
      summary: Pass function and block arguments and results as memrefs.
      operationId: memref_calling_convention
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MemrefCallingConventionRequest'
            example:
              module:
                version: 1
                ops:
                - name: arith.constant
                  results:
                  - id: '0'
                    type: index
                  attributes:
                    value: '1 : index'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MemrefCallingConventionResponse'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/passes/index-maps:
    post:
      tags:
      - compiler
      summary: Find which elements of each tensor one work item needs.
      operationId: index_maps
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IndexMapsRequest'
            example:
              module:
                version: 1
                ops:
                - name: arith.constant
                  results:
                  - id: '0'
                    type: index
                  attributes:
                    value: '1 : index'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IndexMapsResponse'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/passes/rematerialize-constants:
    post:
      tags:
      - compiler
      summary: Copy small constants into the dispatch regions that use them.
      operationId: rematerialize_constants
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RematerializeConstantsRequest'
            example:
              module:
                version: 1
                ops:
                - name: arith.constant
                  results:
                  - id: '0'
                    type: index
                  attributes:
                    value: '1 : index'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RematerializeConstantsResponse'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/pipeline:
    post:
      tags:
      - compiler
      summary: Run several passes
      operationId: run_pipeline
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PipelineRequest'
            example:
              module:
                version: 1
                ops:
                - name: arith.constant
                  results:
                  - id: '0'
                    type: index
                  attributes:
                    value: '1 : index'
              passes:
              - name: hal-canonicalize
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PipelineResponse'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/parse:
    post:
      tags:
      - compiler
      summary: Turn MLIR text into a module
      operationId: parse_mlir
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MlirText'
            example:
              text: '%0 = "arith.constant"() {value = 1 : index} : () -> index'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModuleBody'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/print:
    post:
      tags:
      - compiler
      summary: Turn a module into MLIR text
      operationId: print_mlir
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ModuleBody'
            example:
              module:
                version: 1
                ops:
                - name: arith.constant
                  results:
                  - id: '0'
                    type: index
                  attributes:
                    value: '1 : index'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MlirText'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/assignments:
    post:
      tags:
      - compiler
      summary: Solve a cost table
      operationId: solve_assignment
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Problem'
            example:
              choices:
              - name: conv1
                options:
                - name: w8
                  costs:
                    noise: 0.1
                    bytes: 100
                - name: w4
                  costs:
                    noise: 2.5
                    bytes: 50
              budgets:
                bytes: 80
              minimize: noise
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Assignment'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/blobs/{sha256}:
    put:
      tags:
      - blobs
      summary: Upload a blob
      operationId: put_blob
      parameters:
      - name: sha256
        in: path
        required: true
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: In lower-case hexadecimal.
        description: In lower-case hexadecimal.
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BlobInfo'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
    head:
      tags:
      - blobs
      summary: Ask for a blob's size, and keep the blob
      operationId: head_blob
      parameters:
      - name: sha256
        in: path
        required: true
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: In lower-case hexadecimal.
        description: In lower-case hexadecimal.
      responses:
        '200':
          description: Successful Response
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    get:
      tags:
      - blobs
      summary: Download a blob
      operationId: get_blob
      parameters:
      - name: sha256
        in: path
        required: true
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: In lower-case hexadecimal.
        description: In lower-case hexadecimal.
      responses:
        '200':
          description: Successful Response
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    delete:
      tags:
      - blobs
      summary: Delete a blob
      operationId: delete_blob
      parameters:
      - name: sha256
        in: path
        required: true
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: In lower-case hexadecimal.
        description: In lower-case hexadecimal.
      responses:
        '204':
          description: Successful Response
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '409':
          $ref: '#/components/responses/Status409'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/blobs:
    post:
      tags:
      - blobs
      summary: Upload a blob, and learn its digest
      operationId: create_blob
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BlobInfo'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
    get:
      tags:
      - blobs
      summary: List your blobs
      operationId: list_blobs
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
          format: int64
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000000000
          minimum: 0
          default: 0
          format: int64
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BlobList'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/quantizations:
    post:
      tags:
      - jobs
      summary: Quantize a model
      description: Your identical requests share one run, unless it failed or was cancelled.
      operationId: create_quantization
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/QuantizationRequest'
            example:
              model: '0000000000000000000000000000000000000000000000000000000000000000'
              samples: '0000000000000000000000000000000000000000000000000000000000000000'
              options:
                max_size: '0.3'
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Quantization'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    get:
      tags:
      - jobs
      summary: List Quantizations
      operationId: list_quantizations
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
          format: int64
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000000000
          minimum: 0
          default: 0
          format: int64
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/quantizations/{id}:
    get:
      tags:
      - jobs
      summary: Get Quantization
      operationId: get_quantization
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Quantization'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    delete:
      tags:
      - jobs
      summary: Cancel Quantization
      description: End this job. Its run stops unless another job shares it. A finished job stays.
      operationId: cancel_quantization
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Quantization'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/tradeoffs:
    post:
      tags:
      - jobs
      summary: Work out a model's trade-off curve
      description: Your identical requests share one run, unless it failed or was cancelled.
      operationId: create_tradeoff
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TradeoffRequest'
            example:
              model: '0000000000000000000000000000000000000000000000000000000000000000'
              samples: '0000000000000000000000000000000000000000000000000000000000000000'
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tradeoff'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    get:
      tags:
      - jobs
      summary: List Tradeoffs
      operationId: list_tradeoffs
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
          format: int64
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000000000
          minimum: 0
          default: 0
          format: int64
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/tradeoffs/{id}:
    get:
      tags:
      - jobs
      summary: Get Tradeoff
      operationId: get_tradeoff
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tradeoff'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    delete:
      tags:
      - jobs
      summary: Cancel Tradeoff
      description: End this job. Its run stops unless another job shares it. A finished job stays.
      operationId: cancel_tradeoff
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tradeoff'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/comparisons:
    post:
      tags:
      - jobs
      summary: Compare a quantized model with its float one
      description: Your identical requests share one run, unless it failed or was cancelled.
      operationId: create_comparison
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ComparisonRequest'
            example:
              model: '0000000000000000000000000000000000000000000000000000000000000000'
              quantized: '0000000000000000000000000000000000000000000000000000000000000000'
              samples: '0000000000000000000000000000000000000000000000000000000000000000'
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Comparison'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '408':
          $ref: '#/components/responses/Status408'
        '413':
          $ref: '#/components/responses/Status413'
        '422':
          $ref: '#/components/responses/Status422'
        '429':
          $ref: '#/components/responses/Status429'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    get:
      tags:
      - jobs
      summary: List Comparisons
      operationId: list_comparisons
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
          format: int64
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000000000
          minimum: 0
          default: 0
          format: int64
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/comparisons/{id}:
    get:
      tags:
      - jobs
      summary: Get Comparison
      operationId: get_comparison
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Comparison'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
    delete:
      tags:
      - jobs
      summary: Cancel Comparison
      description: End this job. Its run stops unless another job shares it. A finished job stays.
      operationId: cancel_comparison
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Comparison'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/jobs:
    get:
      tags:
      - jobs
      summary: List your jobs of every kind
      operationId: list_jobs
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
          format: int64
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000000000
          minimum: 0
          default: 0
          format: int64
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/quantizations/{id}/report.html:
    get:
      tags:
      - jobs
      summary: Get a job's report as a page
      operationId: get_quantization_report
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '409':
          $ref: '#/components/responses/Status409'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/comparisons/{id}/report.html:
    get:
      tags:
      - jobs
      summary: Get a job's report as a page
      operationId: get_comparison_report
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '404':
          $ref: '#/components/responses/Status404'
        '409':
          $ref: '#/components/responses/Status409'
        '422':
          $ref: '#/components/responses/Status422'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
        '507':
          $ref: '#/components/responses/Status507'
  /v1/owner:
    get:
      tags:
      - about
      summary: Whose the token is, and its quota
      operationId: get_owner
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Owner'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
  /v1/targets:
    get:
      tags:
      - about
      summary: List the built-in targets
      operationId: list_targets
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TargetList'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '500':
          $ref: '#/components/responses/Status500'
  /v1/targets/schema:
    get:
      tags:
      - about
      summary: Get the JSON Schema of a target file
      operationId: get_target_schema
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                additionalProperties: true
                type: object
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '500':
          $ref: '#/components/responses/Status500'
  /healthz:
    get:
      tags:
      - about
      summary: Whether the server answers
      operationId: get_health
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '500':
          $ref: '#/components/responses/Status500'
      security: []
  /readyz:
    get:
      tags:
      - about
      summary: Whether the server can store jobs
      operationId: get_readiness
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '500':
          $ref: '#/components/responses/Status500'
        '503':
          $ref: '#/components/responses/Status503'
      security: []
  /metrics:
    get:
      tags:
      - about
      summary: Metrics for Prometheus
      operationId: get_metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
        '401':
          $ref: '#/components/responses/Status401'
        '403':
          $ref: '#/components/responses/Status403'
        '500':
          $ref: '#/components/responses/Status500'
components:
  schemas:
    Assignment:
      properties:
        status:
          type: string
          enum:
          - optimal
          - feasible
          description: Whether the solver proved that no pick has a smaller minimized total.
        picks:
          additionalProperties:
            type: string
          type: object
          description: The option picked for each choice.
        totals:
          additionalProperties:
            type: number
            format: double
          type: object
          description: The total of each cost, and the largest sum of each peak.
        gap:
          type: number
          description: No pick's minimized total is below this one's by more than this share of it.
          format: double
      type: object
      required:
      - status
      - picks
      - totals
      - gap
      description: A pick that meets every demand.
    BlobInfo:
      properties:
        digest:
          type: string
          pattern: ^[0-9a-f]{64}$
        size:
          type: integer
          format: int64
      type: object
      required:
      - digest
      - size
    BlobList:
      properties:
        blobs:
          items:
            $ref: '#/components/schemas/StoredBlob'
          type: array
          description: The largest first.
      type: object
      required:
      - blobs
    CompareOptions:
      properties:
        target:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A built-in target''s name, or a target file. By default onnxruntime for ONNX,
            litert for

            .tflite, iree for IR with samples, and fxpmath for IR with statistics.'
        processor:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A folder with the Hugging Face tokenizer or preprocessor files that prepare text,
            images or

            audio. By default, the model''s own folder.'
        output_kind:
          items:
            type: string
          type: array
          description: 'GLOB=KIND: outputs whose names match have scores, pixel-scores, labels, an embedding,

            detections, state or plain values. By default that is worked out.'
        function:
          anyOf:
          - type: string
          - type: 'null'
          description: The StableHLO function or the .tflite signature that the samples are for, among
            several.
        threads:
          type: integer
          maximum: 256.0
          minimum: 1.0
          default: 1
          description: The number of threads that speed is predicted and timed with.
          format: int64
        labels:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The true class of each sample, in the samples'' order: an .npy file, or one a
            line.'
      additionalProperties: false
      type: object
      description: How a quantized model is compared with its float one.
    Comparison:
      properties:
        id:
          type: string
        kind:
          type: string
          enum:
          - quantization
          - tradeoff
          - comparison
          default: quantization
        model_name:
          anyOf:
          - type: string
          - type: 'null'
        demands:
          items:
            type: string
          type: array
          description: The request's options, as the flags that state them.
        state:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
        progress:
          type: number
          description: From 0 to 1.
          format: double
        seconds_left:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: For a running job, an estimate from its pace so far.
        step:
          anyOf:
          - type: string
          - type: 'null'
          description: What a running job is doing.
        waiting_for:
          anyOf:
          - type: string
            enum:
            - worker
            - storage
          - type: 'null'
          description: Set while no worker is alive, or the job's worker cannot reach the blobs.
        created:
          type: string
          format: date-time
        error:
          anyOf:
          - $ref: '#/components/schemas/ProblemDetails'
          - type: 'null'
        request:
          anyOf:
          - $ref: '#/components/schemas/ComparisonRequest'
          - type: 'null'
        result:
          anyOf:
          - $ref: '#/components/schemas/ComparisonResult'
          - type: 'null'
      type: object
      required:
      - id
      - state
      - progress
      - created
    ComparisonReport:
      properties:
        model:
          anyOf:
          - type: string
          - type: 'null'
          description: The name of the float model's file.
        demands:
          items:
            type: string
          type: array
          description: The options that were given, as the flags that state them.
        release:
          anyOf:
          - type: string
          - type: 'null'
          description: The version of quantsat that made the report.
        target:
          type: string
        original_bytes:
          type: integer
          format: int64
        bytes:
          type: integer
          format: int64
        size_ratio:
          type: number
          format: double
        speedup:
          type: number
          format: double
        speedup_measured:
          type: boolean
          description: Whether `speedup` was timed. That takes samples, and a target that runs here.
        prompt_speedup:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: 'For a decoder, whose `speedup` is that of a decoding step: that of a prompt.'
        sqnr_db:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: The worst output on held-out samples. Absent if it could not be measured.
        metrics:
          additionalProperties:
            type: number
            format: double
          type: object
          description: Those of agreement, kl, cosine, accuracy and perplexity that apply, and `float_`
            ones.
        intervals:
          additionalProperties:
            $ref: '#/components/schemas/Interval'
          type: object
          description: For `sqnr_db`, and for each metric of the quantized model.
        outputs:
          items:
            $ref: '#/components/schemas/Output'
          type: array
        held_out_samples:
          type: integer
          default: 0
          format: int64
        memory_bytes:
          anyOf:
          - type: integer
            format: int64
          - type: 'null'
          description: The most memory that loading the result took. Absent if the runtime cannot load
            it.
        float_memory_bytes:
          anyOf:
          - type: integer
            format: int64
          - type: 'null'
        load_seconds:
          anyOf:
          - type: number
            format: double
          - type: 'null'
        needs:
          anyOf:
          - type: string
          - type: 'null'
          description: The oldest runtime that loads the result, such as `onnxruntime>=1.22`.
        notes:
          items:
            type: string
          type: array
        layers:
          items:
            $ref: '#/components/schemas/LayerError'
          type: array
          description: Those that both models have, with the one that adds most noise first.
      type: object
      required:
      - target
      - original_bytes
      - bytes
      - size_ratio
      - speedup
      - speedup_measured
      - sqnr_db
      description: Every sample counts as held out.
    ComparisonRequest:
      properties:
        model:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: ONNX, .tflite, StableHLO as MLIR or JSON, or a zip of an exported folder.
        model_name:
          anyOf:
          - type: string
            maxLength: 255
            pattern: ^[^\x00]+$
          - type: 'null'
          description: What to call the model in the list of jobs and in the report. It changes no result.
        samples:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: A file of arrays, text or JSON lines, or a zip of a folder of samples.
        external_data:
          additionalProperties:
            type: string
            pattern: ^[0-9a-f]{64}$
          type: object
          maxProperties: 10000
          description: For a model with external data, the blob for each file name that it holds.
        options:
          $ref: '#/components/schemas/CompareOptions'
        quantized:
          type: string
          pattern: ^[0-9a-f]{64}$
        quantized_data:
          additionalProperties:
            type: string
            pattern: ^[0-9a-f]{64}$
          type: object
          maxProperties: 10000
          description: As `external_data`, for the quantized model.
      additionalProperties: false
      type: object
      required:
      - model
      - samples
      - quantized
      description: A float model, and what any quantizer made of it, as blobs.
    ComparisonResult:
      properties:
        report:
          $ref: '#/components/schemas/ComparisonReport'
      type: object
      required:
      - report
    ConstantsOptions:
      properties:
        max_bytes:
          type: integer
          minimum: 0.0
          description: The largest shaped constant to copy, by its full shape. Scalars are always copied.
          default: 1024
          format: int64
        blocking_ops:
          items:
            type: string
          type: array
          description: 'A region that holds one of these is left alone: a library kernel may replace it
            whole.'
      additionalProperties: false
      type: object
    ConstantsReport:
      properties:
        changed:
          type: boolean
          default: false
          description: Whether the module differs from the one that came in.
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          description: What was left alone, and why.
        regions:
          type: integer
          description: Regions that changed.
          default: 0
          format: int64
        copied:
          type: integer
          description: Copies of constants that were made.
          default: 0
          format: int64
        removed:
          type: integer
          description: Constants that went because the copies left them without users.
          default: 0
          format: int64
      type: object
    Graph:
      properties:
        nodes:
          items:
            $ref: '#/components/schemas/GraphNode'
          type: array
        edges:
          items:
            $ref: '#/components/schemas/GraphEdge'
          type: array
      type: object
      required:
      - nodes
      - edges
    GraphEdge:
      properties:
        source:
          type: integer
          format: int64
        target:
          type: integer
          format: int64
      type: object
      required:
      - source
      - target
    GraphNode:
      properties:
        id:
          type: integer
          format: int64
        kind:
          type: string
          enum:
          - operand
          - result
          - constraint
        label:
          type: string
        op:
          anyOf:
          - type: string
          - type: 'null'
          description: For an anchor, the name of its layer.
        picked:
          anyOf:
          - type: string
          - type: 'null'
          description: For an anchor, the format that was chosen among those on its label's last line.
      type: object
      required:
      - id
      - kind
      - label
      description: An op or a constraint of the constraint graph.
    HalCanonicalizeRequest:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        options:
          $ref: '#/components/schemas/HalOptions'
      additionalProperties: false
      type: object
      required:
      - module
    HalCanonicalizeResponse:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        report:
          $ref: '#/components/schemas/HalReport'
      type: object
      required:
      - module
      - report
    HalOptions:
      properties:
        device_id:
          anyOf:
          - type: string
          - type: 'null'
          description: The id of the device that will run the program. It decides each `hal.device.match.id`.
      additionalProperties: false
      type: object
    HalReport:
      properties:
        changed:
          type: boolean
          default: false
          description: Whether the module differs from the one that came in.
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          description: What was left alone, and why.
        rewrites:
          additionalProperties:
            type: integer
            format: int64
          type: object
          description: How often each pattern applied.
      type: object
    Health:
      properties:
        status:
          type: string
          default: ok
      type: object
    IndexMapsOptions:
      properties:
        simplify:
          type: boolean
          description: Shorten maps with the known bounds of their inputs. They keep their value at every
            point.
          default: true
        max_maps:
          type: integer
          maximum: 1024.0
          minimum: 1.0
          description: A value with more maps than this gets one map that covers the whole tensor.
          default: 64
          format: int64
      additionalProperties: false
      type: object
    IndexMapsReport:
      properties:
        changed:
          type: boolean
          default: false
          description: Whether the module differs from the one that came in.
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          description: What was left alone, and why.
        values:
          items:
            $ref: '#/components/schemas/ValueMaps'
          type: array
          description: The maps of each value that a work item needs, in the order of their definitions.
        steps:
          items:
            $ref: '#/components/schemas/Step'
          type: array
          description: Op by op, each result map with its operand maps.
        symbols:
          items:
            $ref: '#/components/schemas/Symbol'
          type: array
          description: What each symbol stands for. A definition uses only earlier symbols.
        dump:
          type: string
          description: The steps and the symbols as plain text.
          default: ''
      type: object
    IndexMapsRequest:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        options:
          $ref: '#/components/schemas/IndexMapsOptions'
      additionalProperties: false
      type: object
      required:
      - module
    IndexMapsResponse:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        report:
          $ref: '#/components/schemas/IndexMapsReport'
      type: object
      required:
      - module
      - report
    InferOptions:
      properties:
        target:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A built-in target''s name, or a target file. By default onnxruntime for ONNX,
            litert for

            .tflite, iree for IR with samples, and fxpmath for IR with statistics.'
        pin:
          items:
            type: string
          type: array
          description: 'GLOB=CHOICE: ops whose names match take this kernel or weight format, or stay
            float.'
        tie:
          items:
            type: string
          type: array
          description: 'GLOB: ops whose names match all take the same kernel and weight format.'
        work_limit:
          type: number
          maximum: 3600.0
          minimum: 0.001
          default: 60
          description: The solver's limit for each solve, in deterministic units of roughly a second.
          format: double
        max_size:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The largest result: a ratio of the original such as 0.3, or a size such as 6MB.'
        min_speedup:
          anyOf:
          - type: number
            maximum: 1000.0
            minimum: 0.01
            format: double
          - type: 'null'
          description: The least float time over quantized time.
        min_sqnr:
          anyOf:
          - type: number
            maximum: 200.0
            minimum: -100.0
            format: double
          - type: 'null'
          description: The least signal-to-noise ratio of the worst output, in dB.
        max_activation_memory:
          anyOf:
          - type: string
          - type: 'null'
          description: The most memory that live activations may take at once, such as 2MB.
        objective:
          anyOf:
          - type: string
            enum:
            - fidelity
            - size
            - latency
            - balanced
          - type: 'null'
          description: What to make best within the budgets. By default it follows from the budgets given.
        statistics:
          additionalProperties:
            items:
              type: number
              format: double
            type: array
            maxItems: 2
            minItems: 2
          type: object
          description: The [min, max] for each `statsKey` of `quant.stats_ref`.
        fold_constants:
          type: boolean
          description: Store each quantized constant as integers.
          default: true
        remove_statistics:
          type: boolean
          description: Remove the `quant` hint ops.
          default: true
        max_rounds:
          type: integer
          maximum: 1000000.0
          minimum: 0.0
          description: Fail if ranges have not settled after this many rounds.
          default: 1000
          format: int64
        dot:
          type: boolean
          description: Add the constraint graph, as DOT, to the report.
          default: false
      additionalProperties: false
      type: object
    InferQuantizedTypesRequest:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        options:
          $ref: '#/components/schemas/InferOptions'
      additionalProperties: false
      type: object
      required:
      - module
    InferQuantizedTypesResponse:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        report:
          $ref: '#/components/schemas/InferReport'
      type: object
      required:
      - module
      - report
    InferReport:
      properties:
        changed:
          type: boolean
          default: false
          description: Whether the module differs from the one that came in.
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          description: What was left alone, and why.
        target:
          type: string
        status:
          type: string
          enum:
          - optimal
          - feasible
          default: optimal
        gap:
          type: number
          default: 0
          format: double
        types:
          items:
            $ref: '#/components/schemas/InferredType'
          type: array
        size_ratio:
          type: number
          description: The bytes of the constants, over what they were.
          default: 1
          format: double
        speedup:
          type: number
          description: As the target's latency figures predict it.
          default: 1
          format: double
        sqnr_db:
          type: number
          description: As estimated from the ranges.
          default: 200.0
          format: double
        activation_bytes:
          anyOf:
          - type: integer
            format: int64
          - type: 'null'
          description: The most memory that live activations take at once.
        notes:
          items:
            type: string
          type: array
        dot:
          anyOf:
          - type: string
          - type: 'null'
      type: object
      required:
      - target
    InferredType:
      properties:
        value:
          type: string
          description: The id that the value had in the module that came in.
        location:
          type: string
        type:
          type: string
      type: object
      required:
      - value
      - location
      - type
    Interval:
      properties:
        low:
          type: number
          format: double
        high:
          type: number
          format: double
      type: object
      required:
      - low
      - high
      description: Where a figure lies on new samples of the same kind, with 95% confidence.
    JobList:
      properties:
        jobs:
          items:
            $ref: '#/components/schemas/JobSummary'
          type: array
          description: The newest first.
      type: object
      required:
      - jobs
    JobSummary:
      properties:
        id:
          type: string
        kind:
          type: string
          enum:
          - quantization
          - tradeoff
          - comparison
          default: quantization
        model_name:
          anyOf:
          - type: string
          - type: 'null'
        demands:
          items:
            type: string
          type: array
          description: The request's options, as the flags that state them.
        state:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
        progress:
          type: number
          description: From 0 to 1.
          format: double
        seconds_left:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: For a running job, an estimate from its pace so far.
        step:
          anyOf:
          - type: string
          - type: 'null'
          description: What a running job is doing.
        waiting_for:
          anyOf:
          - type: string
            enum:
            - worker
            - storage
          - type: 'null'
          description: Set while no worker is alive, or the job's worker cannot reach the blobs.
        created:
          type: string
          format: date-time
        error:
          anyOf:
          - $ref: '#/components/schemas/ProblemDetails'
          - type: 'null'
      type: object
      required:
      - id
      - state
      - progress
      - created
    Layer:
      properties:
        name:
          type: string
          description: 'As a pin or a tie takes it: the node''s name, or else that of the tensor that
            it yields.'
        op:
          type: string
        kernel:
          type: string
        weights:
          anyOf:
          - type: string
          - type: 'null'
          description: The format in which the op's weights are stored, if it has any.
        original_bytes:
          type: integer
          default: 0
          format: int64
        bytes:
          type: integer
          default: 0
          format: int64
        microseconds:
          type: number
          description: Predicted time for one sample, with the conversions of the op's operands.
          default: 0
          format: double
        noise_share:
          type: number
          description: The predicted share of the output noise, from 0 to 1.
          default: 0
          format: double
        reason:
          anyOf:
          - type: string
          - type: 'null'
          description: Why the op stayed float, if it did.
      type: object
      required:
      - name
      - op
      - kernel
      description: What was chosen for one op, and what that costs.
    LayerError:
      properties:
        name:
          type: string
        op:
          type: string
        sqnr_db:
          type: number
          description: With all error that has built up by then.
          format: double
        added_noise:
          type: number
          description: How much more noise, over its signal, it has than the worst of the layers that
            feed it.
          format: double
      type: object
      required:
      - name
      - op
      - sqnr_db
      - added_noise
      description: How far one layer's result is from the float model's.
    MemrefCallingConventionRequest:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        options:
          $ref: '#/components/schemas/MemrefOptions'
      additionalProperties: false
      type: object
      required:
      - module
    MemrefCallingConventionResponse:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        report:
          $ref: '#/components/schemas/MemrefReport'
      type: object
      required:
      - module
      - report
    MemrefOptions:
      properties: {}
      additionalProperties: false
      type: object
      description: This pass has no options.
    MemrefReport:
      properties:
        changed:
          type: boolean
          default: false
          description: Whether the module differs from the one that came in.
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          description: What was left alone, and why.
        signatures:
          type: integer
          description: Functions whose signature changed.
          default: 0
          format: int64
        unboxed:
          type: integer
          description: Arguments and call results that are now read out of a memref.
          default: 0
          format: int64
        boxed:
          type: integer
          description: New boxes.
          default: 0
          format: int64
        reused:
          type: integer
          description: Operands that were passed in a box that they already had.
          default: 0
          format: int64
        copied:
          type: integer
          description: Tensors that are copied into or out of a box, as their memory may be shared.
          default: 0
          format: int64
      type: object
    MlirText:
      properties:
        text:
          type: string
      additionalProperties: false
      type: object
      required:
      - text
    ModuleBody:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
      additionalProperties: false
      type: object
      required:
      - module
    OperandRead:
      properties:
        value:
          type: string
        read:
          $ref: '#/components/schemas/Read'
      type: object
      required:
      - value
      - read
    Output:
      properties:
        name:
          type: string
        kind:
          anyOf:
          - type: string
            enum:
            - scores
            - pixel-scores
            - labels
            - embedding
            - detections
            - state
            - values
          - type: 'null'
        sqnr_db:
          type: number
          format: double
        part:
          anyOf:
          - type: string
          - type: 'null'
          description: The part of the output that the figure is for, if one is worse than the whole.
      type: object
      required:
      - name
      - sqnr_db
    Owner:
      properties:
        name:
          type: string
        blob_bytes:
          type: integer
          format: int64
        blob_quota:
          type: integer
          format: int64
      type: object
      required:
      - name
      - blob_bytes
      - blob_quota
    PipelineRequest:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        passes:
          items:
            $ref: '#/components/schemas/PipelineStep'
          type: array
          maxItems: 100
      additionalProperties: false
      type: object
      required:
      - module
      - passes
    PipelineResponse:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        reports:
          items:
            $ref: '#/components/schemas/StepReport'
          type: array
          description: One for each pass, in order.
      type: object
      required:
      - module
      - reports
    PipelineStep:
      properties:
        name:
          type: string
          examples:
          - infer-quantized-types
          - hal-canonicalize
          - memref-calling-convention
          - index-maps
          - rematerialize-constants
        options:
          additionalProperties: true
          type: object
          description: The options that the pass's own route takes.
      additionalProperties: false
      type: object
      required:
      - name
    Problem:
      description: A table of costs, and the demands on a pick from it.
      type: object
      properties:
        choices:
          type: array
          items:
            $ref: '#/components/schemas/Choice'
        links:
          type: array
          items:
            $ref: '#/components/schemas/Link'
          default: []
        ties:
          description: Groups of choices that pick options of the same name.
          type: array
          items:
            type: array
            items:
              type: string
          default: []
        pins:
          description: The option that a choice must take.
          type: object
          additionalProperties:
            type: string
          default: {}
        restrictions:
          type: array
          items:
            $ref: '#/components/schemas/Restriction'
          default: []
        matches:
          type: array
          items:
            $ref: '#/components/schemas/Match'
          default: []
        budgets:
          description: The most that a total may be.
          type: object
          additionalProperties:
            type: number
            minimum: -1.0e+100
            maximum: 1.0e+100
            format: double
          default: {}
        peaks:
          type: array
          items:
            $ref: '#/components/schemas/Peak'
          default: []
        minimize:
          description: The total to make least. Without one, any pick will do.
          anyOf:
          - type: string
          - type: 'null'
          default: null
        gap:
          description: The relative gap at which to stop.
          type: number
          minimum: 0
          maximum: 1
          default: 0
          format: double
        work_limit:
          description: In deterministic units of roughly a second.
          type: number
          exclusiveMinimum: 0
          maximum: 3600
          default: 60
          format: double
      required:
      - choices
      additionalProperties: false
    ProblemDetails:
      properties:
        type:
          type: string
          description: urn:quantsat:input, :limit, :conflict or :work-limit. Otherwise the status says
            it all.
          default: about:blank
        title:
          type: string
        status:
          type: integer
          format: int64
        detail:
          type: string
        location:
          anyOf:
          - type: string
          - type: 'null'
          description: The op, line or field that the error concerns.
        conflict:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: A minimal set of demands that cannot be met together.
        nearest:
          anyOf:
          - additionalProperties:
              type: number
              format: double
            type: object
          - type: 'null'
          description: For each budget in the conflict, the closest value that works with all else kept.
      type: object
      required:
      - title
      - status
      - detail
      description: Why a request or a job failed.
    Quantization:
      properties:
        id:
          type: string
        kind:
          type: string
          enum:
          - quantization
          - tradeoff
          - comparison
          default: quantization
        model_name:
          anyOf:
          - type: string
          - type: 'null'
        demands:
          items:
            type: string
          type: array
          description: The request's options, as the flags that state them.
        state:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
        progress:
          type: number
          description: From 0 to 1.
          format: double
        seconds_left:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: For a running job, an estimate from its pace so far.
        step:
          anyOf:
          - type: string
          - type: 'null'
          description: What a running job is doing.
        waiting_for:
          anyOf:
          - type: string
            enum:
            - worker
            - storage
          - type: 'null'
          description: Set while no worker is alive, or the job's worker cannot reach the blobs.
        created:
          type: string
          format: date-time
        error:
          anyOf:
          - $ref: '#/components/schemas/ProblemDetails'
          - type: 'null'
        request:
          anyOf:
          - $ref: '#/components/schemas/QuantizationRequest'
          - type: 'null'
        result:
          anyOf:
          - $ref: '#/components/schemas/QuantizationResult'
          - type: 'null'
      type: object
      required:
      - id
      - state
      - progress
      - created
    QuantizationReport:
      properties:
        model:
          anyOf:
          - type: string
          - type: 'null'
          description: The name of the float model's file.
        demands:
          items:
            type: string
          type: array
          description: The options that were given, as the flags that state them.
        release:
          anyOf:
          - type: string
          - type: 'null'
          description: The version of quantsat that made the report.
        target:
          type: string
        original_bytes:
          type: integer
          format: int64
        bytes:
          type: integer
          format: int64
        size_ratio:
          type: number
          format: double
        speedup:
          type: number
          format: double
        speedup_measured:
          type: boolean
          description: Whether `speedup` was timed. That takes samples, and a target that runs here.
        prompt_speedup:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: 'For a decoder, whose `speedup` is that of a decoding step: that of a prompt.'
        sqnr_db:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: The worst output on held-out samples. Absent if it could not be measured.
        metrics:
          additionalProperties:
            type: number
            format: double
          type: object
          description: Those of agreement, kl, cosine, accuracy and perplexity that apply, and `float_`
            ones.
        intervals:
          additionalProperties:
            $ref: '#/components/schemas/Interval'
          type: object
          description: For `sqnr_db`, and for each metric of the quantized model.
        outputs:
          items:
            $ref: '#/components/schemas/Output'
          type: array
        held_out_samples:
          type: integer
          default: 0
          format: int64
        memory_bytes:
          anyOf:
          - type: integer
            format: int64
          - type: 'null'
          description: The most memory that loading the result took. Absent if the runtime cannot load
            it.
        float_memory_bytes:
          anyOf:
          - type: integer
            format: int64
          - type: 'null'
        load_seconds:
          anyOf:
          - type: number
            format: double
          - type: 'null'
        needs:
          anyOf:
          - type: string
          - type: 'null'
          description: The oldest runtime that loads the result, such as `onnxruntime>=1.22`.
        notes:
          items:
            type: string
          type: array
        objective:
          type: string
        status:
          type: string
          enum:
          - optimal
          - feasible
          description: Whether the solver proved that no assignment has a better predicted objective.
        gap:
          type: number
          description: How much better, relatively, the best assignment could still be.
          format: double
        predicted_speedup:
          type: number
          format: double
        unmeasured:
          anyOf:
          - type: string
          - type: 'null'
          description: Why `sqnr_db` is absent, if it is.
        calibration_samples:
          type: integer
          default: 0
          format: int64
        activation_bytes:
          type: integer
          description: The peak memory of live activations, for one sample.
          default: 0
          format: int64
        layers:
          items:
            $ref: '#/components/schemas/Layer'
          type: array
        tradeoff:
          anyOf:
          - $ref: '#/components/schemas/TradeoffReport'
          - type: 'null'
          description: Present if `explain` was set.
        graph:
          anyOf:
          - $ref: '#/components/schemas/Graph'
          - type: 'null'
          description: Present if `explain` was set.
      type: object
      required:
      - target
      - original_bytes
      - bytes
      - size_ratio
      - speedup
      - speedup_measured
      - sqnr_db
      - objective
      - status
      - gap
      - predicted_speedup
    QuantizationRequest:
      properties:
        model:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: ONNX, .tflite, StableHLO as MLIR or JSON, or a zip of an exported folder.
        model_name:
          anyOf:
          - type: string
            maxLength: 255
            pattern: ^[^\x00]+$
          - type: 'null'
          description: What to call the model in the list of jobs and in the report. It changes no result.
        samples:
          anyOf:
          - type: string
            pattern: ^[0-9a-f]{64}$
          - type: 'null'
          description: A file of arrays, text or JSON lines, or a zip of a folder of samples.
        external_data:
          additionalProperties:
            type: string
            pattern: ^[0-9a-f]{64}$
          type: object
          maxProperties: 10000
          description: For a model with external data, the blob for each file name that it holds.
        options:
          $ref: '#/components/schemas/QuantizeOptions'
        output_name:
          anyOf:
          - type: string
            pattern: ^[^/\x00]+\.([oO][nN][nN][xX]|[mM][lL][iI][rR]|[jJ][sS][oO][nN])$
          - type: 'null'
          description: 'The name that the result will be saved under, by default `model` with the model''s
            extension.


            That decides between MLIR and JSON. A result over 2 GB names its data file after it.'
      additionalProperties: false
      type: object
      required:
      - model
      description: A model to quantize, as blobs.
    QuantizationResult:
      properties:
        model:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: For a folder, a zip of one.
        external_data:
          additionalProperties:
            type: string
            pattern: ^[0-9a-f]{64}$
          type: object
          description: For a result over 2 GB, the files to save beside it.
        timings:
          additionalProperties:
            type: number
            format: double
          type: object
          description: The timings to add to the request's profile, so that another run gives the same
            bytes.
        report:
          $ref: '#/components/schemas/QuantizationReport'
      type: object
      required:
      - model
      - report
    QuantizeOptions:
      properties:
        target:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A built-in target''s name, or a target file. By default onnxruntime for ONNX,
            litert for

            .tflite, iree for IR with samples, and fxpmath for IR with statistics.'
        pin:
          items:
            type: string
          type: array
          description: 'GLOB=CHOICE: ops whose names match take this kernel or weight format, or stay
            float.'
        tie:
          items:
            type: string
          type: array
          description: 'GLOB: ops whose names match all take the same kernel and weight format.'
        work_limit:
          type: number
          maximum: 3600.0
          minimum: 0.001
          default: 60
          description: The solver's limit for each solve, in deterministic units of roughly a second.
          format: double
        max_size:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The largest result: a ratio of the original such as 0.3, or a size such as 6MB.'
        min_speedup:
          anyOf:
          - type: number
            maximum: 1000.0
            minimum: 0.01
            format: double
          - type: 'null'
          description: The least float time over quantized time.
        min_sqnr:
          anyOf:
          - type: number
            maximum: 200.0
            minimum: -100.0
            format: double
          - type: 'null'
          description: The least signal-to-noise ratio of the worst output, in dB.
        max_activation_memory:
          anyOf:
          - type: string
          - type: 'null'
          description: The most memory that live activations may take at once, such as 2MB.
        objective:
          anyOf:
          - type: string
            enum:
            - fidelity
            - size
            - latency
            - balanced
          - type: 'null'
          description: What to make best within the budgets. By default it follows from the budgets given.
        processor:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A folder with the Hugging Face tokenizer or preprocessor files that prepare text,
            images or

            audio. By default, the model''s own folder.'
        output_kind:
          items:
            type: string
          type: array
          description: 'GLOB=KIND: outputs whose names match have scores, pixel-scores, labels, an embedding,

            detections, state or plain values. By default that is worked out.'
        function:
          anyOf:
          - type: string
          - type: 'null'
          description: The StableHLO function or the .tflite signature that the samples are for, among
            several.
        threads:
          type: integer
          maximum: 256.0
          minimum: 1.0
          default: 1
          description: The number of threads that speed is predicted and timed with.
          format: int64
        profile:
          anyOf:
          - type: string
          - type: 'null'
          description: A file from `quantsat profile`, to price speed with in place of the target's own
            figures.
        runtime_version:
          anyOf:
          - type: string
          - type: 'null'
          description: The oldest ONNX Runtime that must load the result, from 1.17 on.
        max_memory:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The most memory that the model may take as it loads: a share of the float model''s
            such as

            0.5, or a size such as 200MB. By default, 1.1 times the float model''s and 16 MiB.'
        labels:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The true class of each sample, in the samples'' order: an .npy file, or one a
            line.'
        min_agreement:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
            format: double
          - type: 'null'
          description: The least share of decisions that are the float model's, such as 0.98 or 98%.
        max_kl:
          anyOf:
          - type: number
            maximum: 100.0
            minimum: 1.0e-06
            format: double
          - type: 'null'
          description: The most mean KL divergence from the float model's distribution, in nats.
        min_cosine:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
            format: double
          - type: 'null'
          description: The least mean cosine between the float model's vectors and the result's.
        max_accuracy_drop:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            exclusiveMinimum: 0.0
            format: double
          - type: 'null'
          description: 'The most top-1 accuracy that may be lost, by `labels`: 0.01 or 1% is one point.'
        integer_io:
          type: boolean
          description: Give a .tflite model integer inputs and outputs in place of its float ones.
          default: false
        explain:
          type: boolean
          description: Add the trade-off curve and the constraint graph to the report. An HTML report
            sets this.
          default: false
      additionalProperties: false
      type: object
      description: The demands on a model that is run on samples.
    Read:
      properties:
        map:
          type: string
        domain:
          items:
            type: string
          type: array
          description: 'The size of each input of the map: a number or a symbol.'
        condition:
          type: string
          description: The part of the domain where the element is read, as an integer set. Empty for
            all of it.
          default: ''
      type: object
      required:
      - map
      - domain
      description: A map, with the work items that it applies to.
    RematerializeConstantsRequest:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        options:
          $ref: '#/components/schemas/ConstantsOptions'
      additionalProperties: false
      type: object
      required:
      - module
    RematerializeConstantsResponse:
      properties:
        module:
          $ref: '#/components/schemas/ModuleJson'
        report:
          $ref: '#/components/schemas/ConstantsReport'
      type: object
      required:
      - module
      - report
    Skipped:
      properties:
        location:
          type: string
        reason:
          type: string
      type: object
      required:
      - location
      - reason
      description: Something that a pass left alone.
    Step:
      properties:
        function:
          type: string
        op:
          type: string
        location:
          type: string
        result:
          type: string
        read:
          $ref: '#/components/schemas/Read'
        operands:
          items:
            $ref: '#/components/schemas/OperandRead'
          type: array
      type: object
      required:
      - function
      - op
      - location
      - result
      - read
      - operands
      description: One map of one result, and the operand maps that follow from it.
    StepReport:
      properties:
        changed:
          type: boolean
          default: false
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
      additionalProperties: true
      type: object
      description: The report that the pass's own route gives.
    StoredBlob:
      properties:
        digest:
          type: string
          pattern: ^[0-9a-f]{64}$
        size:
          type: integer
          format: int64
        used:
          type: string
          format: date-time
          description: When it was last uploaded, asked for with HEAD, or named in a new job.
      type: object
      required:
      - digest
      - size
      - used
    Symbol:
      properties:
        function:
          type: string
        name:
          type: string
        kind:
          type: string
          enum:
          - size
          - layout
          - product
          - range
          - data
          - expression
          - condition
        description:
          type: string
        value:
          type: string
          description: The value that a `size` or `layout` symbol measures, or that a `data` symbol is
            read from.
          default: ''
        definition:
          type: string
          description: The map of a `product` or `expression`, the set of a `condition`, or where `data`
            is read.
          default: ''
        end:
          type: string
          description: A `range` or `data` symbol is at least 0 and less than this.
          default: ''
        call:
          type: string
          description: 'If the symbol belongs to one call: the id of that call''s first result.'
          default: ''
        original:
          type: string
          description: The called function's own symbol, which this one stands for in that call.
          default: ''
      type: object
      required:
      - function
      - name
      - kind
      - description
    TargetList:
      properties:
        targets:
          items:
            $ref: '#/components/schemas/TargetSummary'
          type: array
      type: object
      required:
      - targets
    TargetSummary:
      properties:
        name:
          type: string
        description:
          type: string
      type: object
      required:
      - name
      - description
    Tradeoff:
      properties:
        id:
          type: string
        kind:
          type: string
          enum:
          - quantization
          - tradeoff
          - comparison
          default: quantization
        model_name:
          anyOf:
          - type: string
          - type: 'null'
        demands:
          items:
            type: string
          type: array
          description: The request's options, as the flags that state them.
        state:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
        progress:
          type: number
          description: From 0 to 1.
          format: double
        seconds_left:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: For a running job, an estimate from its pace so far.
        step:
          anyOf:
          - type: string
          - type: 'null'
          description: What a running job is doing.
        waiting_for:
          anyOf:
          - type: string
            enum:
            - worker
            - storage
          - type: 'null'
          description: Set while no worker is alive, or the job's worker cannot reach the blobs.
        created:
          type: string
          format: date-time
        error:
          anyOf:
          - $ref: '#/components/schemas/ProblemDetails'
          - type: 'null'
        request:
          anyOf:
          - $ref: '#/components/schemas/TradeoffRequest'
          - type: 'null'
        result:
          anyOf:
          - $ref: '#/components/schemas/TradeoffResult'
          - type: 'null'
      type: object
      required:
      - id
      - state
      - progress
      - created
    TradeoffOptions:
      properties:
        target:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A built-in target''s name, or a target file. By default onnxruntime for ONNX,
            litert for

            .tflite, iree for IR with samples, and fxpmath for IR with statistics.'
        pin:
          items:
            type: string
          type: array
          description: 'GLOB=CHOICE: ops whose names match take this kernel or weight format, or stay
            float.'
        tie:
          items:
            type: string
          type: array
          description: 'GLOB: ops whose names match all take the same kernel and weight format.'
        work_limit:
          type: number
          maximum: 3600.0
          minimum: 0.001
          default: 60
          description: The solver's limit for each solve, in deterministic units of roughly a second.
          format: double
        processor:
          anyOf:
          - type: string
          - type: 'null'
          description: 'A folder with the Hugging Face tokenizer or preprocessor files that prepare text,
            images or

            audio. By default, the model''s own folder.'
        output_kind:
          items:
            type: string
          type: array
          description: 'GLOB=KIND: outputs whose names match have scores, pixel-scores, labels, an embedding,

            detections, state or plain values. By default that is worked out.'
        function:
          anyOf:
          - type: string
          - type: 'null'
          description: The StableHLO function or the .tflite signature that the samples are for, among
            several.
        threads:
          type: integer
          maximum: 256.0
          minimum: 1.0
          default: 1
          description: The number of threads that speed is predicted and timed with.
          format: int64
        profile:
          anyOf:
          - type: string
          - type: 'null'
          description: A file from `quantsat profile`, to price speed with in place of the target's own
            figures.
        runtime_version:
          anyOf:
          - type: string
          - type: 'null'
          description: The oldest ONNX Runtime that must load the result, from 1.17 on.
        max_memory:
          anyOf:
          - type: string
          - type: 'null'
          description: 'The most memory that the model may take as it loads: a share of the float model''s
            such as

            0.5, or a size such as 200MB. By default, 1.1 times the float model''s and 16 MiB.'
      additionalProperties: false
      type: object
      description: A trade-off curve takes no budgets on size, speed or noise, since it varies those.
    TradeoffPoint:
      properties:
        size_ratio:
          type: number
          format: double
        speedup:
          type: number
          format: double
        sqnr_db:
          type: number
          format: double
        kl:
          anyOf:
          - type: number
            format: double
          - type: 'null'
          description: For a decoder, whose `sqnr_db` here is just this on a scale where 0.03 is 20 dB.
      type: object
      required:
      - size_ratio
      - speedup
      - sqnr_db
      description: The predicted figures of one assignment.
    TradeoffReport:
      properties:
        target:
          type: string
        by_size:
          items:
            $ref: '#/components/schemas/TradeoffPoint'
          type: array
          description: The most faithful assignment at each of a series of size budgets.
        by_speed:
          items:
            $ref: '#/components/schemas/TradeoffPoint'
          type: array
          description: The most faithful assignment at each of a series of speed budgets.
      type: object
      required:
      - target
      - by_size
      - by_speed
      description: What fidelity each size and each speed allows, from one analysis.
    TradeoffRequest:
      properties:
        model:
          type: string
          pattern: ^[0-9a-f]{64}$
          description: ONNX, .tflite, StableHLO as MLIR or JSON, or a zip of an exported folder.
        model_name:
          anyOf:
          - type: string
            maxLength: 255
            pattern: ^[^\x00]+$
          - type: 'null'
          description: What to call the model in the list of jobs and in the report. It changes no result.
        samples:
          anyOf:
          - type: string
            pattern: ^[0-9a-f]{64}$
          - type: 'null'
          description: A file of arrays, text or JSON lines, or a zip of a folder of samples.
        external_data:
          additionalProperties:
            type: string
            pattern: ^[0-9a-f]{64}$
          type: object
          maxProperties: 10000
          description: For a model with external data, the blob for each file name that it holds.
        options:
          $ref: '#/components/schemas/TradeoffOptions'
      additionalProperties: false
      type: object
      required:
      - model
      description: A model to analyse, as blobs.
    TradeoffResult:
      properties:
        report:
          $ref: '#/components/schemas/TradeoffReport'
      type: object
      required:
      - report
    ValueMaps:
      properties:
        function:
          type: string
        value:
          type: string
        maps:
          items:
            type: string
          type: array
          description: Each distinct map, such as `(d0, d1) -> (d1, d0 floordiv 4)`.
        reads:
          items:
            $ref: '#/components/schemas/Read'
          type: array
          description: Each map with its domain and condition. A map may apply under several.
        offsets:
          items:
            type: string
          type: array
          description: For a memref with a strided layout, the linear offset that each of `maps` reaches.
      type: object
      required:
      - function
      - value
      - maps
      - reads
      - offsets
    ModuleJson:
      description: 'A program, laid out like MLIR''s generic form. `version` is that of the format: 1.'
      type: object
      properties:
        version:
          type: integer
          format: int64
        ops:
          type: array
          items:
            $ref: '#/components/schemas/OperationJson'
        resources:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/ResourceJson'
          default: {}
      required: []
      additionalProperties: false
    OperationJson:
      description: An op. Operands are value ids, successors are block labels, attributes are MLIR text.
      type: object
      properties:
        name:
          type: string
          minLength: 1
        operands:
          type: array
          items:
            type: string
          default: []
        results:
          type: array
          items:
            $ref: '#/components/schemas/ValueJson'
          default: []
        successors:
          type: array
          items:
            type: string
          default: []
        properties:
          type: object
          additionalProperties:
            type: string
        attributes:
          type: object
          additionalProperties:
            type: string
        regions:
          type: array
          items:
            $ref: '#/components/schemas/RegionJson'
          default: []
        location:
          type: string
          default: ''
        line:
          type: integer
          minimum: 0
          exclusiveMaximum: 2147483648
          default: 0
          format: int64
      required:
      - name
      additionalProperties: false
    ValueJson:
      description: 'A result or block argument: an id that is unique in its function, and an MLIR type.'
      type: object
      properties:
        id:
          type: string
          minLength: 1
        type:
          type: string
        location:
          type: string
          default: ''
      required:
      - id
      - type
      additionalProperties: false
    RegionJson:
      description: Blocks that belong to one op. The first is the entry.
      type: object
      properties:
        blocks:
          type: array
          items:
            $ref: '#/components/schemas/BlockJson'
          default: []
      required: []
      additionalProperties: false
    BlockJson:
      description: Ops that run in order. Only a block that is branched to needs a label.
      type: object
      properties:
        label:
          type: string
          default: ''
        arguments:
          type: array
          items:
            $ref: '#/components/schemas/ValueJson'
          default: []
        ops:
          type: array
          items:
            $ref: '#/components/schemas/OperationJson'
          default: []
      required: []
      additionalProperties: false
    ResourceJson:
      description: 'The bytes of a `dense_resource`: base64 in `data`, or a blob''s SHA-256 digest in
        `blob`.'
      type: object
      properties:
        data:
          type: string
        blob:
          type: string
          maxLength: 64
          pattern: ^[0-9a-f]{64}$
        alignment:
          type: integer
          minimum: 1
          maximum: 2147483648
          default: 1
          format: int64
      required: []
      additionalProperties: false
    Choice:
      description: Something to decide. Exactly one of its options is picked.
      type: object
      properties:
        name:
          type: string
        options:
          type: array
          items:
            $ref: '#/components/schemas/Option'
          minItems: 1
      required:
      - name
      - options
      additionalProperties: false
    Option:
      description: One way to make a choice. It adds `costs` to the named totals, and 0 to the others.
      type: object
      properties:
        name:
          type: string
        costs:
          type: object
          additionalProperties:
            type: number
            minimum: -1.0e+100
            maximum: 1.0e+100
            format: double
          default: {}
      required:
      - name
      additionalProperties: false
    Link:
      description: Costs and rules between two choices. Pairs that are not listed are allowed and free.
      type: object
      properties:
        first:
          type: string
        second:
          type: string
        pairs:
          type: array
          items:
            $ref: '#/components/schemas/Pair'
      required:
      - first
      - second
      - pairs
      additionalProperties: false
    Pair:
      description: 'What follows from picking an option of each of a link''s two choices.


        A `forbidden` pair is never picked. That is a rule, and never part of a conflict.'
      type: object
      properties:
        first:
          type: string
        second:
          type: string
        costs:
          type: object
          additionalProperties:
            type: number
            minimum: -1.0e+100
            maximum: 1.0e+100
            format: double
          default: {}
        forbidden:
          type: boolean
          default: false
      required:
      - first
      - second
      additionalProperties: false
    Restriction:
      description: One named demand that limits several choices, each to the options that are `allowed`.
      type: object
      properties:
        name:
          type: string
        allowed:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
      required:
      - name
      - allowed
      additionalProperties: false
    Match:
      description: One named demand that the choices of each group pick options of the same name.
      type: object
      properties:
        name:
          type: string
        groups:
          type: array
          items:
            type: array
            items:
              type: string
      required:
      - name
      - groups
      additionalProperties: false
    Peak:
      description: A limit on `cost`, summed over each group's picked options. Links' costs do not count.
      type: object
      properties:
        name:
          type: string
        cost:
          type: string
        limit:
          type: number
          minimum: -1.0e+100
          maximum: 1.0e+100
          format: double
        groups:
          type: array
          items:
            type: array
            items:
              type: string
      required:
      - name
      - cost
      - limit
      - groups
      additionalProperties: false
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
  responses:
    Status401:
      description: A valid bearer token is needed.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status403:
      description: A server without tokens answers only to localhost, and not to other sites' pages.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status408:
      description: The body stopped arriving, or came too slowly.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status413:
      description: The body is too large, or your blobs are at their quota.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status422:
      description: The input is wrong or past a limit, or the demands cannot be met.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status429:
      description: Too much work is waiting. Try again after Retry-After.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status500:
      description: A fault in the service.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status503:
      description: The database, the blob store or the disk cannot take the work. Try again.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status404:
      description: You have no such blob or job.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status507:
      description: The server's disk is full.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
    Status409:
      description: An unfinished job needs the blob, or the job has no report.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/ProblemDetails'
security:
- bearer: []
- {}
