// `sample`, `score`, `top_k` and `softmax`, with a request in each row.
#pragma once

#include <logitkit/softmax.hpp>

#include <type_traits>

#include "requests.hpp"

namespace logitkit::bench {

/// The input's own dtype where an output can have it.
template <class T>
using like_input = std::conditional_t<dense_element<T>, T, __nv_bfloat16>;

/// `others`, and these jobs.
std::map<std::string, job> with_row_jobs(std::map<std::string, job> others);

}  // namespace logitkit::bench
