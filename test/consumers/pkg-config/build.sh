g++ -std=c++20 app.cpp $(pkg-config --cflags --libs logitkit) -o app
g++ -std=c++20 diagnose.cpp $(pkg-config --cflags --libs logitkit-diagnostics) -o diagnose
cc from_c.c $(pkg-config --cflags --libs logitkit-c) -Wl,-rpath,$(pkg-config --variable=libdir logitkit-c) -o from_c
