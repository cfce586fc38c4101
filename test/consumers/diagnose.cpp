// Prints the index of a NaN in host memory, which needs no GPU.
#include <logitkit/diagnostics/scan.hpp>

#include <cmath>
#include <iostream>
#include <vector>

int main() try {
  const std::vector<float> values{1, 2, NAN, 4};
  std::cout << logitkit::diagnostics::scan(values).first_bad.value_or(-1) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
