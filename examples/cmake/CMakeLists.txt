# Put model.onnx and samples.npz beside this file. Set QUANTSAT_SERVER to use a service.
cmake_minimum_required(VERSION 3.18)
project(example NONE)
include(Quantsat.cmake)

add_quantized_model(model.int8 MODEL model.onnx SAMPLES samples.npz FLAGS --max-size 0.5)
