nvcc -std=c++20 -arch=sm_90 -Ilogitkit/include -Ilogitkit/detail app.cu -o app
