cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES CXX)

find_package(logitkit 0.1 REQUIRED)
add_executable(app app.cpp)
target_link_libraries(app PRIVATE logitkit::logitkit)

add_executable(diagnose diagnose.cpp)
target_link_libraries(diagnose PRIVATE logitkit::diagnostics)

enable_language(C)
add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE logitkit::c)

enable_language(CUDA)
add_executable(seed seed.cu)
target_link_libraries(seed PRIVATE logitkit::headers)
