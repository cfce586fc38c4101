// The one pass that the kernels without processors make over a whole part. It keeps a few floats for each
// group.
#pragma once

#include <logitkit/detail/block/row_part.cuh>

namespace logitkit::detail {

template <class Part>
class first_pass {
  using slice_t = Part::slice_t;
  using tile_t = Part::tile_t;
  static constexpr bool has_report = Part::job_t::has_report;
  static constexpr bool has_raw_channel = Part::job_t::has_stats;

 public:
  /// Starts the first loads, which need none of the row's parameters.
  LOGITKIT_DEVICE explicit first_pass(Part& part)
      : part_(part), tile_(part.reader(), part.first_token(0) + (first_tile(part) * tile_t::tokens)) {}

  /// The summaries can be read after the next barrier. Returns how many of this thread's values are from
  /// `counted_from` up, if the plan counts them.
  LOGITKIT_DEVICE u32 run(const row_plan& plan, float counted_from) {
    const pass_style style = plan.style;
    // In the common styles one channel has all the work, or both have just sums.
    const channel raw = part_.raw_channel();
    const channel main = has_raw_channel && !plan.processed.sums ? raw : part_.processed_channel(plan);
    counted_from_ = counted_from;
    summary_.writes = part_.has_summaries() && slice_t::starts_group();

    // Branches between slices would cost more than their work, so each common style gets a straight run.
    for_each_tile([&](int left) {
      if ((has_raw_channel && style == pass_style::any) || !tile_.make_simple(part_.reader())) [[unlikely]] {
        tile_.for_each_raw(part_.reader(), left, [&](const slice_t& values) { keep_any(values, plan); });
      } else if (style == pass_style::maxima) {
        for_each_simple(left, [](const slice_t& /*values*/, float /*maximum*/) {});
      } else if (!has_report || style == pass_style::one_sum) {
        for_each_simple(
            left, [&](const slice_t& values, float maximum) { summary_.keep_sum(values, maximum, main); });
      } else if (has_raw_channel && style == pass_style::two_sums) {
        for_each_simple(left, [&](const slice_t& values, float maximum) {
          summary_.keep_sum(values, maximum, main);
          summary_.keep_sum(values, maximum, raw);
        });
      } else {
        for_each_simple(left, [&](const slice_t& values, float maximum) {
          summary_.keep_moments(values, maximum, main);
          count(values);
        });
      }
    });
    part_.set_peaks(peak_.value, peak_);
    return static_cast<u32>(counted_);
  }

 private:
  LOGITKIT_DEVICE static int first_tile(const Part& part) {
    return Part::runs_backward ? tile_t::last_of(part.groups()) : 0;
  }

  template <class Visit>
  LOGITKIT_DEVICE void for_each_tile(Visit visit) {
    constexpr int tile_groups = tile_t::tokens / group_tokens;
    const int whole = tile_t::left_for(part_.team().warp(), part_.reader().end() - part_.first_token(0));
    summary_.first_maximum = part_.plane(0) + (threadIdx.x / Part::lanes_per_group);
    if constexpr (Part::runs_backward) {
      for (int index = first_tile(part_); index >= 0; --index) {
        summary_.first_maximum =
            part_.plane(0) + (index * tile_groups) + (threadIdx.x / Part::lanes_per_group);
        if (index > 0) tile_t::prefetch(part_.reader(), part_.first_token((index - 1) * tile_groups));
        if (const int left = whole - (index * tile_t::tokens); left > 0) visit(left);
        if (index > 0) tile_.retreat(part_.reader());
      }
    } else {
      for (int left = whole; left > 0; left -= tile_t::tokens) {
        if (Part::kind != kernel_kind::softmax && left > tile_t::tokens) tile_.prefetch_next(part_.reader());
        visit(left);
        if (left > tile_t::tokens) tile_.advance(part_.reader());
      }
    }
  }

  template <class KeepRest>
  LOGITKIT_DEVICE void for_each_simple(int left, KeepRest keep_rest) {
    tile_.for_each_simple(part_.reader(), left, [&](const slice_t& values) {
      // A whole group past the end needs no more than this: nothing reads the sums beside a maximum of -inf.
      const float own = values.max();
      keep_rest(values, keep_max(values.first < part_.reader().end() ? own : -ieee::infinity, values.first));
      summary_.first_maximum += tile_t::step / group_tokens;
    });
  }

  LOGITKIT_DEVICE void keep_any(const slice_t& values, const row_plan& plan) {
    const float maximum = keep_max(values.max(), values.first);
    if (has_raw_channel) summary_.keep_planned<true>(values, maximum, plan.raw, part_.raw_channel());
    summary_.keep_planned<has_report>(values, maximum, plan.processed, part_.processed_channel(plan));
    if (plan.raw.counts_larger || plan.processed.counts_larger) count(values);
    summary_.first_maximum += tile_t::step / group_tokens;
  }

  LOGITKIT_DEVICE float keep_max(float own, int first) {
    peak_.meet<Part::runs_backward>(own, first);
    return summary_.keep_max<slice_t>(own, 0);
  }

  LOGITKIT_DEVICE void count(const slice_t& values) {
    if constexpr (has(Part::kind, feature::score)) {
      const float found = values.count_from(counted_from_);
      counted_ += values.first < part_.reader().end() ? found : 0;
    }
  }

  Part& part_;
  tile_t tile_;
  group_summary summary_{};  // Of this thread's group.
  peak peak_;
  float counted_from_ = 0;
  float counted_ = 0;  // Exact, since a row has fewer than 2^24 tokens.
};

}  // namespace logitkit::detail
