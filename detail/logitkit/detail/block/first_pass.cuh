// The one pass that every job makes over a whole part. It keeps a few floats for each group.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/row_plan.cuh>

namespace logitkit::detail {

template <class Part>
class first_pass {
  using slice_t = Part::slice_t;
  static constexpr int loads = Part::policy::loads_per_thread;
  static constexpr int step = Part::threads * Part::items;

 public:
  /// Starts the first loads, which need none of the row's parameters.
  LOGITKIT_DEVICE explicit first_pass(Part& part)
      : part_(part), first_(part.first_token(0) + (thread_id() * Part::items)) {
    fetch_tile();
  }

  /// The summaries can be read after the next barrier. Returns how many of this thread's values are from
  /// `counted_from` up, if the plan counts them.
  LOGITKIT_DEVICE u32 run(const row_plan& plan, bool has_processors, float counted_from) {
    constexpr bool has_raw_channel = Part::kind == kernel_kind::full;
    const channel_plan raw = has_raw_channel ? plan.raw : channel_plan{};
    const channel_plan processed{plan.processed.sums,
                                 Part::kind != kernel_kind::draw && plan.processed.moments,
                                 has_raw_channel && plan.processed.counts_larger};
    const tempering by = plan.by;
    const summary_planes& planes = part_.planes();
    peak raw_peak;
    peak processed_peak;
    for_each_slice([&](slice_t& values) {
      // With processors and no plane of their own, the raw maxima are overwritten just below.
      float maximum = keep_max(values, has_raw_channel ? planes.raw_maxima : 0, raw_peak);
      keep_rest(values, maximum, raw, tempering::unit(), planes.raw_sums, counted_from);
      if (has_processors) {
        part_.reader().process(values);
        maximum = keep_max(values, 0, processed_peak);
      }
      keep_rest(values, maximum, processed, by, summary_planes::sums, counted_from);
    });
    part_.set_peaks(raw_peak.value, has_processors ? processed_peak : raw_peak);
    return static_cast<u32>(counted_);
  }

 private:
  LOGITKIT_DEVICE void fetch_tile() {
#pragma unroll
    for (int i = 0; i < loads; ++i) tile_[i] = part_.reader().fetch(first_, i * step);
  }

  template <class Visit>
  LOGITKIT_DEVICE void for_each_slice(Visit visit) {
    summary_ = part_.plane(0) + (threadIdx.x / Part::lanes_per_group);
    for (int left = part_.reader().end() - part_.first_token(part_.team().warp() * Part::groups_per_warp);;
         fetch_tile()) {
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        if (left <= 0) return;
        slice_t values = part_.reader().unpack_raw(tile_[i], first_);
        visit(values);
        summary_ += step / group_tokens;
        first_ += step;
        left -= step;
      }
      if (left <= 0) return;
    }
  }

  LOGITKIT_DEVICE void keep(int plane, float value) const {
    if (part_.has_summaries() && slice_t::starts_group()) summary_[plane * part_.plane_length()] = value;
  }

  LOGITKIT_DEVICE float keep_max(const slice_t& values, int plane, peak& highest) const {
    const float own = values.max();
    if (!ieee::at_least(highest.value, own)) highest.slice = values.first;
    highest.value = ieee::max(highest.value, own);
    const float of_group = slice_t::group_max(own);
    keep(plane, of_group);
    return of_group;
  }

  LOGITKIT_DEVICE void keep_rest(const slice_t& values, float maximum, channel_plan channel, tempering by,
                                 int sums_plane, float counted_from) {
    if (channel.moments) {
      const group_moments sums = values.group_sum_and_moment(by, maximum);
      keep(sums_plane, sums.sum);
      keep(part_.planes().moments, sums.moment);
    } else if (channel.sums) {
      keep(sums_plane, values.group_sum(by, maximum));
    }
    if (channel.counts_larger) {
#pragma unroll
      for (const float x : values.values) counted_ += ieee::one_if_at_least(x, counted_from);
    }
  }

  Part& part_;
  Part::reader_t::fetched tile_[loads];
  int first_;
  float* summary_ = nullptr;  // This thread's group's, in the first plane.
  float counted_ = 0;         // Exact, since a row has fewer than 2^24 tokens.
};

}  // namespace logitkit::detail
