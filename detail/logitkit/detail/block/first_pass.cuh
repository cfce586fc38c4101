// The one pass that every job makes over a whole part. It keeps a few floats for each group.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/row_plan.cuh>

#include <type_traits>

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
  LOGITKIT_DEVICE u32 run(const row_plan& plan, const processors* steps, float counted_from) {
    const bool has_processors = steps != nullptr;
    const summary_planes& planes = part_.planes();
    const pass_style style = plan.style;
    // In the common styles one channel has all the work, or both have just sums.
    const bool of_raw = has_raw_channel && !plan.processed.sums;
    const channel main{of_raw ? tempering::unit() : plan.by,
                       offset_of(of_raw ? planes.raw_sums : summary_planes::sums)};
    const channel raw{tempering::unit(), offset_of(planes.raw_sums)};
    moments_ = offset_of(planes.moments);
    counted_from_ = counted_from;
    writes_ = part_.has_summaries() && slice_t::starts_group();
    if (has_processors && steps->has_penalties && thread_id() == 0)
      steps->penalty.counts.prefetch(part_.first_token(0) / group_tokens, part_.groups());

    // Branches between slices would cost more than their work, so each common style gets a straight run.
    for_each_tile([&](int left) {
      if ((has_raw_channel && style == pass_style::any) || !tile_.make_simple(part_.reader())) [[unlikely]] {
        tile_.for_each_raw(part_.reader(), left,
                           [&](slice_t& values) { keep_any(values, plan, has_processors); });
      } else if (has_processors) {
        keep_processed(left, plan, *steps);
      } else if (style == pass_style::maxima) {
        for_each_simple(left, [](const slice_t& /*values*/, float /*maximum*/) {});
      } else if (!has_report || style == pass_style::one_sum) {
        for_each_simple(left, [&](const slice_t& values, float maximum) { keep_sum(values, maximum, main); });
      } else if (has_raw_channel && style == pass_style::two_sums) {
        for_each_simple(left, [&](const slice_t& values, float maximum) {
          keep_sum(values, maximum, main);
          keep_sum(values, maximum, raw);
        });
      } else {
        for_each_simple(left, [&](const slice_t& values, float maximum) {
          keep_moments(values, maximum, main);
          count(values);
        });
      }
    });
    part_.set_peaks(has_processors ? raw_peak_.value : peak_.value, peak_);
    return static_cast<u32>(counted_);
  }

  /// In place of `run`, for a whole warp: summarises one group again.
  LOGITKIT_DEVICE void redo(int group, const row_plan& plan, bool has_processors) {
    moments_ = offset_of(part_.planes().moments);
    writes_ = lane_id() == 0;
    summary_ = part_.plane(0) + group;
    const int first = part_.first_of_slice(group);
    slice_t values = part_.reader().unpack_raw(part_.reader().loader().fetch(first), first);
    keep_any(values, plan, has_processors);
  }

 private:
  LOGITKIT_DEVICE static int first_tile(const Part& part) {
    return Part::runs_backward ? tile_t::last_of(part.groups()) : 0;
  }

  template <class Visit>
  LOGITKIT_DEVICE void for_each_tile(Visit visit) {
    constexpr int tile_groups = tile_t::tokens / group_tokens;
    const int whole = tile_t::left_for(part_.team().warp(), part_.reader().end() - part_.first_token(0));
    summary_ = part_.plane(0) + (threadIdx.x / Part::lanes_per_group);
    if constexpr (Part::runs_backward) {
      for (int index = first_tile(part_); index >= 0; --index) {
        summary_ = part_.plane(0) + (index * tile_groups) + (threadIdx.x / Part::lanes_per_group);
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

  struct channel {
    tempering by;
    int sums;  // From a group's maximum to its sum, in floats.
  };

  [[nodiscard]] LOGITKIT_DEVICE int offset_of(int plane) const { return plane * part_.plane_length(); }

  template <class KeepRest>
  LOGITKIT_DEVICE void for_each_simple(int left, KeepRest keep_rest) {
    tile_.for_each_simple(part_.reader(), left, [&](const slice_t& values) {
      // A whole group past the end needs no more than this: nothing reads the sums beside a maximum of -inf.
      const float own = values.max();
      keep_rest(values, keep_max(values.first < part_.reader().end() ? own : -ieee::infinity, values.first, 0,
                                 peak_));
      summary_ += tile_t::step / group_tokens;
    });
  }

  LOGITKIT_DEVICE void keep_processed(int left, const row_plan& plan, const processors& steps) {
    const int end = part_.reader().end();
    // A slice past the end gets the last one's, and ignores them.
    const auto first_of = [&](int i) {
      return min(tile_.first() + (i * tile_t::step), (end - 1) & -Part::items);
    };
    processors::fetched fetched[Part::loads];
    processors::facts known[Part::loads];
#pragma unroll
    for (int i = 0; i < Part::loads; ++i) fetched[i] = steps.fetch<Part::kind>(first_of(i));
#pragma unroll
    for (int i = 0; i < Part::loads; ++i) known[i] = steps.look_up<Part::items>(fetched[i], first_of(i));
    const bool raw_sums = plan.raw.sums;
    const bool sums = plan.processed.sums;
    tile_.for_each_simple(part_.reader(), left, [&](slice_t& values) {
      const bool is_inside = values.first < end;
      const float raw_maximum = keep_max(is_inside ? values.max() : -ieee::infinity, values.first,
                                         offset_of(plan.raw_maxima), raw_peak_);
      if (raw_sums) keep_sum(values, raw_maximum, {tempering::unit(), offset_of(part_.planes().raw_sums)});
      if (is_inside) steps.apply<Part::kind>(values, known[0]);
#pragma unroll
      for (int i = 1; i < Part::loads; ++i) known[i - 1] = known[i];
      const float maximum = keep_max(is_inside ? values.max() : -ieee::infinity, values.first, 0, peak_);
      if (sums) keep_sum(values, maximum, {plan.by, offset_of(summary_planes::sums)});
      summary_ += tile_t::step / group_tokens;
    });
  }

  LOGITKIT_DEVICE void keep_any(slice_t& values, const row_plan& plan, bool has_processors) {
    const summary_planes& planes = part_.planes();
    float maximum = 0;
    // Without a plane of their own, the raw maxima are overwritten just below.
    if (has_processors)
      maximum = keep_max(values.max(), values.first, offset_of(planes.raw_maxima), raw_peak_);
    if (!has_processors) maximum = keep_max(values.max(), values.first, 0, peak_);
    if (has_raw_channel)
      keep_planned(values, maximum, plan.raw, {tempering::unit(), offset_of(planes.raw_sums)});
    if (has_processors) {
      part_.reader().process(values);
      maximum = keep_max(values.max(), values.first, 0, peak_);
    }
    keep_planned(values, maximum, plan.processed, {plan.by, offset_of(summary_planes::sums)});
    summary_ += tile_t::step / group_tokens;
  }

  LOGITKIT_DEVICE void keep_planned(const slice_t& values, float maximum, channel_plan planned,
                                    channel into) {
    if (has_report && planned.moments) {
      keep_moments(values, maximum, into);
    } else if (planned.sums) {
      keep_sum(values, maximum, into);
    }
    if (planned.counts_larger) count(values);
  }

  LOGITKIT_DEVICE float keep_max(float own, int first, int offset, peak& highest) const {
    const bool wins_ties = Part::runs_backward && first < highest.slice;
    const bool replaces =
        wins_ties ? ieee::at_least(own, highest.value) : !ieee::at_least(highest.value, own);
    highest.slice = replaces ? first : highest.slice;
    highest.value = ieee::max(highest.value, own);
    const float of_group = slice_t::group_max(own);
    if (writes_) summary_[offset] = of_group;
    return of_group;
  }

  LOGITKIT_DEVICE void keep_sum(const slice_t& values, float maximum, channel into) const {
    const float sum = values.group_sum(into.by, maximum);
    if (writes_) summary_[into.sums] = sum;
  }

  LOGITKIT_DEVICE void keep_moments(const slice_t& values, float maximum, channel into) const {
    const group_moments sums = values.group_sum_and_moment(into.by, maximum);
    if (writes_) summary_[into.sums] = sums.sum;
    if (writes_ && moments_ != 0) summary_[moments_] = sums.moment;
  }

  LOGITKIT_DEVICE void count(const slice_t& values) {
    if constexpr (has(Part::kind, feature::score)) {
      const float found = values.count_from(counted_from_);
      counted_ += values.first < part_.reader().end() ? found : 0;
    }
  }

  Part& part_;
  tile_t tile_;
  float* summary_ = nullptr;  // The maximum of this thread's group.
  bool writes_ = false;
  int moments_ = 0;
  peak peak_;
  peak raw_peak_;  // Only with processors.
  float counted_from_ = 0;
  float counted_ = 0;  // Exact, since a row has fewer than 2^24 tokens.
};

}  // namespace logitkit::detail
