// Samples from the logits in a .npy file: the program behind `./dev sample` and `./dev demo`.
#include <iostream>
#include <stdexcept>

#include "draw.hpp"
#include "logits_file.hpp"
#include "options.hpp"
#include "report.hpp"
#include "timing.hpp"

namespace example {
namespace {

void run(const options& chosen) {
  const host_logits logits = load_logits(chosen.logits_path);
  const report output(chosen, logits);
  const processor where = choose_processor();
  std::ostream& notes = chosen.json ? std::cerr : std::cout;
  notes << "Sampling " << logits.rows << " x " << logits.vocab << " logits on " << where.description << ".\n";
  output.print_legend();

  for (std::int64_t first = 0; first < logits.rows;) {
    const row_range batch = batch_from(first, logits, chosen);
    output.print(batch, draw(where, logits, batch, chosen));
    first += batch.count;
  }

  if (chosen.time && logits.rows > 0) {
    notes << '\n' << timing_note(where, logits, batch_from(0, logits, chosen), chosen);
  }
  if (!std::cout.flush()) throw std::runtime_error("could not write to standard output");
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  const auto parsed = example::parse_options(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  example::run(std::get<example::options>(parsed));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
