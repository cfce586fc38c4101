#include "cases.hpp"

#include <algorithm>
#include <sstream>

#include "../../examples/sample_npy/logits_file.hpp"

namespace logitkit::bench {
namespace {

std::vector<input> inputs_of(const grid& axes, recorded_logits& recorded) {
  std::vector<input> all;
  for (const std::string& dtype : axes.dtypes) {
    for (const std::int64_t vocab : axes.vocabs) {
      for (const std::string& shape : axes.shapes) {
        const std::int64_t columns = shapes.at(shape) == row_shape::real ? recorded.vocab() : vocab;
        for (const std::int64_t offset : axes.row_offsets) all.push_back({dtype, columns, shape, offset});
      }
    }
  }
  return all;
}

void add_cases(std::set<timed_case>& all, const input& source, const grid& axes) {
  for (const float temperature : axes.temperatures) {
    for (const std::int64_t batch : axes.batches) {
      for (const std::string& name : axes.jobs) {
        for (const int team : axes.teams) all.insert({source, temperature, batch, name, team});
      }
    }
  }
}

}  // namespace

std::int64_t timed_case::pool_rows() const {
  constexpr std::int64_t usual_rows = 2048;
  constexpr std::int64_t most_logits = std::int64_t{1} << 29U;
  return std::max(std::min(usual_rows, most_logits / source.vocab), rows());
}

setting timed_case::on(const row_pool& pool) const {
  return {rows(), source.vocab, {.blocks_per_row = team}, &pool, temperature};
}

std::string timed_case::shape_label() const {
  std::ostringstream label;
  label << source.shape;
  if (temperature != 0) label << '@' << temperature;
  if (source.row_offset != 0) label << '+' << source.row_offset;
  return label.str();
}

std::int64_t recorded_logits::vocab() {
  if (vocab_ == 0) {
    const example::host_logits file = example::load_logits(path_);
    if (file.rows == 0) throw std::runtime_error(path_ + ": the array has no rows");
    std::visit([&](const auto& stored) { values_.assign(stored.begin(), stored.end()); }, file.values);
    vocab_ = file.vocab;
  }
  return vocab_;
}

std::set<timed_case> cases_of(const std::vector<grid>& grids, recorded_logits& recorded) {
  std::set<timed_case> all;
  for (const grid& axes : grids) {
    for (const input& source : inputs_of(axes, recorded)) add_cases(all, source, axes);
  }
  return all;
}

std::map<input, std::vector<timed_case>> by_input(const std::set<timed_case>& cases) {
  std::map<input, std::vector<timed_case>> groups;
  for (const timed_case& each : cases) groups[each.source].push_back(each);
  return groups;
}

row_pool pool_for(const std::vector<timed_case>& cases, const recorded_logits& recorded) {
  const timed_case& largest = *std::ranges::max_element(cases, {}, &timed_case::pool_rows);
  return {largest.source, largest.pool_rows(), recorded.values()};
}

}  // namespace logitkit::bench
