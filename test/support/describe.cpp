#include "support/describe.hpp"

namespace logitkit {

std::ostream& operator<<(std::ostream& out, row_status status) { return out << to_string(status); }

std::ostream& operator<<(std::ostream& out, const random_state& state) {
  return out << "{seed " << state.seed << ", position " << state.position << ", stream " << state.stream
             << '}';
}

std::ostream& operator<<(std::ostream& out, const launch_options& options) {
  return out << "blocks_per_row " << options.blocks_per_row << ", max_summary_bytes "
             << options.max_summary_bytes;
}

std::ostream& reference::operator<<(std::ostream& out, const row_params& params) {
  return out << test::text("scale ", params.scale, ", T ", params.temperature, ", top_k ", params.top_k,
                           ", top_p ", params.top_p, ", min_p ", params.min_p,
                           params.top_p_unfiltered ? ", top_p_unfiltered" : "",
                           params.min_p_last ? ", min_p_last" : "", params.keep_ties ? ", keep_ties" : "");
}

std::ostream& test::operator<<(std::ostream& out, const token_bits& bits) {
  out << "bits" << std::hex;
  for (const std::uint64_t word : bits) out << " 0x" << word;
  return out << std::dec;
}

std::ostream& test::operator<<(std::ostream& out, const memory_layout& layout) {
  return out << "offset " << layout.offset << ", padding " << layout.padding << " of " << layout.filler;
}

std::ostream& test::operator<<(std::ostream& out, const run_options& options) {
  return out << options.launch << (options.inject ? ", injected bits" : ", Philox")
             << (options.advance ? "" : ", no advance")
             << (options.purpose == random_purpose::draft ? ", draft" : "")
             << (options.as_values ? ", shared parameters as values" : "");
}

}  // namespace logitkit
