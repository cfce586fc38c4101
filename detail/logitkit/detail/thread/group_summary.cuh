// Writes the summary of one group.
#pragma once

#include <logitkit/detail/thread/row_plan.cuh>
#include <logitkit/detail/thread/slice.cuh>

namespace logitkit::detail {

/// Where the sums of the raw or the processed values go, in floats from a group's first maximum.
struct channel {
  tempering by;
  int sums;
  int moments;  ///< 0 if there is no room for them.
};

/// Every lane must make each call, with its slice of a group.
struct group_summary {
  float* first_maximum;
  bool writes;  ///< For one lane of the group, if there are summaries.

  /// Returns the group's maximum, given that of the slice.
  template <class Slice>
  LOGITKIT_DEVICE float keep_max(float own, int offset) const {  // NOLINT(modernize-use-nodiscard)
    const float of_group = Slice::group_max(own);
    if (writes) first_maximum[offset] = of_group;
    return of_group;
  }

  template <class Slice>
  LOGITKIT_DEVICE void keep_sum(const Slice& values, float maximum, channel into) const {
    const float sum = values.group_sum(into.by, maximum);
    if (writes) first_maximum[into.sums] = sum;
  }

  template <class Slice>
  LOGITKIT_DEVICE void keep_moments(const Slice& values, float maximum, channel into) const {
    const group_moments sums = values.group_sum_and_moment(into.by, maximum);
    if (writes) first_maximum[into.sums] = sums.sum;
    if (writes && into.moments != 0) first_maximum[into.moments] = sums.moment;
  }

  template <bool MayHaveMoments, class Slice>
  LOGITKIT_DEVICE void keep_planned(const Slice& values, float maximum, channel_plan planned,
                                    channel into) const {
    if (MayHaveMoments && planned.moments) {
      keep_moments(values, maximum, into);
    } else if (planned.sums) {
      keep_sum(values, maximum, into);
    }
  }
};

}  // namespace logitkit::detail
