#include "logits_file.hpp"

#include <logitkit/logits_view.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>

#include "npy.hpp"

namespace example {
namespace {

void check_shape(const std::vector<std::int64_t>& shape) {
  if (shape.empty() || shape.size() > 3) {
    throw std::runtime_error("the array has " + std::to_string(shape.size()) +
                             " dimensions; logits have 1 to 3, and the last is the vocabulary");
  }
  if (shape.back() < 1 || shape.back() > logitkit::max_vocab) {
    throw std::runtime_error("the vocabulary (the last dimension) has " + std::to_string(shape.back()) +
                             " tokens; it must have from 1 to " + std::to_string(logitkit::max_vocab));
  }
}

template <class T>
host_logits as_logits(std::vector<T> values, std::int64_t vocab) {
  const std::int64_t rows = std::ssize(values) / vocab;
  if (rows > logitkit::max_rows) throw std::runtime_error("the array has more than 2^31 - 1 rows");
  return {.rows = rows, .vocab = vocab, .values = std::move(values)};
}

/// Narrowing a row whose best logit is finite but beyond fp32's range would flag it, so that logit is first
/// moved to 0, which changes no probability. Whatever then overflows is too far below it to be drawn.
host_logits as_logits(std::vector<double> values, std::int64_t vocab) {
  std::vector<float> narrowed(values.size());
  auto next = narrowed.begin();
  for (auto first = values.begin(); first != values.end(); first += vocab) {
    const std::span row(first, first + vocab);
    const double best = std::ranges::max(row);
    const bool overflows = std::isfinite(best) && std::abs(best) > std::numeric_limits<float>::max();
    const double shift = overflows ? best : 0.0;
    next = std::ranges::transform(row, next, [&](double x) { return static_cast<float>(x - shift); }).out;
  }
  return as_logits(std::move(narrowed), vocab);
}

}  // namespace

host_logits load_logits(const std::filesystem::path& path) try {
  npy::reader file(path);
  check_shape(file.shape());
  const std::int64_t vocab = file.shape().back();
  return std::visit([&](auto values) { return as_logits(std::move(values), vocab); }, file.read());
} catch (const std::bad_alloc&) {
  throw std::runtime_error(path.string() + ": the array does not fit in memory");
} catch (const std::runtime_error& error) {
  throw std::runtime_error(path.string() + ": " + error.what());
}

}  // namespace example
