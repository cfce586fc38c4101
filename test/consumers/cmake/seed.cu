// Prints why `seed` refuses a null pointer. Of the calls that need no library, it compiles fastest.
#include <logitkit/random.cuh>

#include <iostream>

int main() { std::cout << logitkit::seed(nullptr, 1, logitkit::shared_seed{}, nullptr).message() << '\n'; }
