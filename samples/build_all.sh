#!/bin/sh
# Build one of each kind of target into the current folder.
set -e
samples=$(dirname "$0")

relucli build cos --a 3 --eps 1e-4 -o cosine.onnx
relucli build poly --coeffs 1,-2,0,0.5 --domain 0:2 -o polynomial.onnx
relucli build 'gelu(x)' --domain -8:8 -o gelu.onnx
relucli build 'x*sin(y)' '-x' --domain x=-1:1 --domain y=0:pi -o field.onnx
relucli template pendulum | relucli build spec - -o pendulum.onnx
relucli build table "$samples/thermistor.csv" --eps 0.05 -o thermistor.onnx
relucli build fourier "$samples/fourier_smooth.csv" --eps 0.01 -o fourier.onnx
relucli build sobolev "$samples/sobolev_2d.csv" --s 0.75 --radius 6 --eps 0.05 -o sobolev.onnx
relucli build sawtooth --n 5 -o sawtooth.onnx
relucli build riesz --kind C --k 3,-1,2 -o riesz.onnx
