// The first pass of the kernels that have processors.
#pragma once

#include <logitkit/detail/block/row_part.cuh>

namespace logitkit::detail {

/// Its tiles are small, so that the next can load while this one is worked on, and so that its code is short.
/// It runs backward: likely tokens mostly have low ids, and so are still cached for the second look. The
/// summaries can be read after the next barrier.
template <class Part>
class masked_pass {
  using slice_t = Part::slice_t;
  static constexpr int loads = Part::items < group_tokens ? 2 : 1;
  using tile_t = tile<Part::threads, Part::items, loads, true, typename Part::reader_t>;
  using slices = slice_t[loads];
  using floats = float[loads];

 public:
  /// For a block that has other loads to make before it constructs the pass.
  LOGITKIT_DEVICE static void prefetch_start(const Part& part) {
    tile_t::prefetch(part.reader(), origin(part));
    if (tile_t::last_of(part.groups()) > 0) tile_t::prefetch(part.reader(), origin(part) - tile_t::tokens);
  }

  /// Starts the first loads.
  LOGITKIT_DEVICE explicit masked_pass(Part& part) : part_(part), tile_(part.reader(), origin(part)) {}

  /// For a `bounded_list`: the masked maxima, and the raw sums. The peaks have no slices.
  LOGITKIT_DEVICE void find_bounds(const row_plan& plan, const processors& steps) {
    const int raw_maxima = plan.raw_maxima * part_.plane_length();
    const bool has_sums = plan.raw.sums;
    const channel raw = part_.raw_channel();
    float raw_peak = -ieee::infinity;
    float peak = -ieee::infinity;
    const auto fetch = [mask = steps.allowed](u32 first, bool is_inside) {
      return mask != nullptr && is_inside ? mask[first / group_tokens] : UINT32_MAX;
    };
    const auto look_up = [](u32 word, u32 first) { return word >> (first % group_tokens); };
    for_each_tile(true, fetch, look_up, [&](slices& values, const u32(&allowed)[loads], auto load_next) {
      load_next();
      floats maxima;
      for_each_slice([&](int i, group_summary summary) {
        raw_peak = ieee::max(raw_peak, values[i].max());
        maxima[i] = summary.keep_max<slice_t>(values[i].max(), raw_maxima);
      });
      if (has_sums)
        for_each_slice([&](int i, group_summary summary) { summary.keep_sum(values[i], maxima[i], raw); });
      // Without a plane of their own, the raw maxima are overwritten here.
      for_each_slice([&](int i, group_summary summary) {
        values[i].mask(allowed[i]);
        peak = ieee::max(peak, values[i].max());
        summary.keep_max<slice_t>(values[i].max(), 0);
      });
    });
    part_.set_peaks(raw_peak, {peak});
  }

  /// All that the plan asks for. Returns how many of this thread's values are from `counted_from` up, if the
  /// plan counts them. The plan is read as it is needed, and so takes no registers.
  LOGITKIT_DEVICE u32 run(const row_plan& plan, const processors* steps, float counted_from) {
    if (steps != nullptr && steps->has_penalties && thread_id() == 0)
      steps->penalty.counts.prefetch(part_.first_token(0) / group_tokens, part_.groups());
    float raw_peak = -ieee::infinity;
    peak highest;
    float counted = 0;  // Exact, since a row has fewer than 2^24 tokens.

    const auto fetch = [&](u32 first, bool is_inside) {
      return steps != nullptr && is_inside ? steps->fetch<Part::kind>(first) : processors::fetched{};
    };
    // This starts a further load, which the work on the raw values hides.
    const auto look_up = [&](const processors::fetched& group, u32 first) {
      return steps != nullptr ? steps->look_up<Part::items>(group, first) : processors::facts{};
    };
    const auto visit = [&](slices& values, const processors::facts(&known)[loads], auto load_next) {
      floats own;
      floats maxima;
      const auto keep_maxima = [&](int plane) {
        for_each_slice([&](int i, group_summary summary) {
          own[i] = values[i].max();
          maxima[i] = summary.keep_max<slice_t>(own[i], plane * part_.plane_length());
        });
      };
      const auto keep_rest = [&](channel_plan planned, channel into) {
        keep_planned(values, maxima, planned, into);
        if (has(Part::kind, feature::score) && planned.counts_larger) {
          for (const slice_t& each : values) counted += each.count_from(counted_from);
        }
      };
      keep_maxima(plan.raw_maxima);
      for (const float each : own) raw_peak = ieee::max(raw_peak, each);
      keep_rest(plan.raw, part_.raw_channel());
      if (steps != nullptr) {
        process(values, *steps, known);
        keep_maxima(0);
      }
#pragma unroll
      for (int i = loads - 1; i >= 0; --i) highest.meet<true>(own[i], values[i].first);
      load_next();
      keep_rest(plan.processed, part_.processed_channel(plan));
    };
    for_each_tile(part_.has_summaries(), fetch, look_up, visit);
    part_.set_peaks(raw_peak, highest);
    return static_cast<u32>(counted);
  }

 private:
  static constexpr int groups_per_step = tile_t::step / group_tokens;
  static constexpr int groups_per_tile = loads * groups_per_step;

  LOGITKIT_DEVICE static int origin(const Part& part) {
    return part.first_token(0) + (tile_t::last_of(part.groups()) * tile_t::tokens);
  }

  // `fetch` runs a tile ahead. `look_up` takes its result before the next one starts, since a wait for any
  // load is a wait for all. A visit starts the next tile's logits once it has the registers for them.
  template <class Fetch, class LookUp, class Visit>
  LOGITKIT_DEVICE void for_each_tile(bool has_summaries, Fetch fetch, LookUp look_up, Visit visit) {
    summary_ = {part_.plane(0) + (tile_t::last_of(part_.groups()) * groups_per_tile) +
                    (threadIdx.x / Part::lanes_per_group),
                has_summaries && slice_t::starts_group()};
    decltype(fetch(0, false)) next[loads];
    const auto fetch_from = [&](int start, bool wanted) {
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        const int first = start + (i * tile_t::step);
        next[i] = fetch(first, wanted && first < part_.reader().end());
      }
    };
    fetch_from(tile_.first(), true);
#pragma unroll 1
    for (int index = tile_t::last_of(part_.groups()); index >= 0; --index) {
      slices values;
      decltype(look_up(next[0], 0)) own[loads];
      tile_.unpack_raw(part_.reader(), values);
#pragma unroll
      for (int i = 0; i < loads; ++i) own[i] = look_up(next[i], values[i].first);
      // Not skipped in the last turn: a conditional load would keep the old registers taken.
      fetch_from(tile_.first() - tile_t::tokens, index > 0);
      visit(values, own, [&] {
        tile_.retreat(part_.reader(), index > 0);
        if (index > 1)
          tile_t::prefetch(part_.reader(), part_.first_token(0) + ((index - 2) * tile_t::tokens));
      });
      summary_.first_maximum -= groups_per_tile;
    }
  }

  template <class Visit>
  LOGITKIT_DEVICE void for_each_slice(Visit visit) const {
#pragma unroll
    for (int i = 0, ahead = 0; i < loads; ++i, ahead += groups_per_step)
      visit(i, group_summary{summary_.first_maximum + ahead, summary_.writes});
  }

  // One branch for all slices, so that their work can interleave.
  LOGITKIT_DEVICE void keep_planned(const slices& values, const floats& maxima, channel_plan planned,
                                    channel into) const {
    if (!Part::job_t::has_drafts && planned.moments) {
      for_each_slice([&](int i, group_summary summary) { summary.keep_moments(values[i], maxima[i], into); });
    } else if (planned.sums) {
      for_each_slice([&](int i, group_summary summary) { summary.keep_sum(values[i], maxima[i], into); });
    }
  }

  LOGITKIT_DEVICE void process(slices& values, const processors& steps,
                               const processors::facts (&known)[loads]) const {
    if (const float* bias = steps.bias; bias != nullptr) {
#pragma unroll
      for (slice_t& each : values) {
        if (each.first - tile_t::tokens >= part_.first_token(0))
          prefetch_line(bias + each.first - tile_t::tokens);
        if (each.first < part_.reader().end()) steps.add_dense_bias(each);
      }
    }
#pragma unroll
    for (slice_t& each : values) steps.add_sparse_bias(each);
#pragma unroll
    for (int i = 0; i < loads; ++i) steps.mask_and_penalise<Part::kind>(values[i], known[i]);
  }

  Part& part_;
  tile_t tile_;
  group_summary summary_{};  // Of this thread's first group in the tile.
};

/// Replaces bounds by the maxima of the values in view. For every thread, and a barrier must follow.
template <class Part>
LOGITKIT_DEVICE void make_maxima_exact(Part& part) {
  using slice_t = Part::slice_t;
  peak highest;
  part.revisit([](int /*group*/, float /*bound*/) { return true; },
               [&](const slice_t& values) {
                 highest.meet<true>(values.max(), values.first);
                 const group_summary summary{
                     part.plane(0) + part.group_of(values.first),
                     part.has_summaries() && slice_t::starts_group() && values.first < part.reader().end()};
                 summary.keep_max<slice_t>(values.max(), 0);
               });
  part.set_peak(highest);
}

}  // namespace logitkit::detail
