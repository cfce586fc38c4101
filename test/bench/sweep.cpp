#include "sweep.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>

#include "csv_file.hpp"
#include "sweep_grids.hpp"
#include "timing.hpp"

namespace logitkit::bench {
namespace {

constexpr std::size_t memory_cap = 8'000'000'000;

struct measurement {
  double us = 0;
  double floor_us = 0;
  std::size_t workspace_bytes = 0;
  std::size_t held_bytes = 0;  ///< Parameters, sequences, outputs and the workspace.

  [[nodiscard]] double ratio() const { return us / floor_us; }
};

using measurements = std::map<timed_case, measurement>;

bool is_selected(const timed_case& each, const grid& only) {
  const auto among = [](const auto& values, const auto& value) {
    return values.empty() || std::ranges::find(values, value) != values.end();
  };
  return among(only.jobs, each.job) && among(only.dtypes, each.source.dtype) &&
         among(only.vocabs, each.source.vocab) && among(only.shapes, each.source.shape) &&
         among(only.batches, each.batch) && among(only.row_offsets, each.source.row_offset) &&
         among(only.temperatures, each.temperature) && among(only.teams, each.team);
}

std::set<timed_case> selected_cases(const grid& only, recorded_logits& recorded) {
  std::vector<grid> grids = sweep_grids();
  std::ranges::copy(growth_grids(), std::back_inserter(grids));
  std::set<timed_case> selected;
  for (timed_case each : cases_of(grids, recorded)) {
    const std::int64_t step = jobs().at(each.job).batch_step;
    const bool as_listed = is_selected(each, only);
    each.batch = (each.batch + step - 1) / step * step;
    if (as_listed || is_selected(each, only)) selected.insert(each);
  }
  if (selected.empty()) throw std::runtime_error("no case of the sweep has these values; leave out --sweep");
  return selected;
}

class sweep {
 public:
  explicit sweep(const std::string& csv_path)
      : csv_(csv_path,
             "job,dtype,vocab,shape,batch,row_offset,temperature,blocks_per_row,us,floor_us,ratio,"
             "workspace_bytes,held_bytes,error") {}

  /// Returns false once the device is unusable.
  bool run(std::vector<timed_case> cases, const recorded_logits& recorded) {
    // Nearly every job needs as much again, so a pool for more would be made in vain.
    std::erase_if(cases, [&](const timed_case& each) {
      const bool too_large = each.source.bytes(each.pool_rows()) > memory_cap / 2;
      if (too_large) skip(each);
      return too_large;
    });
    std::optional<row_pool> pool;
    for (const timed_case& each : cases) {
      try {
        if (!pool) pool = pool_for(cases, recorded);
        record(each, *pool);
      } catch (const over_allowance&) {
        skip(each);
      } catch (const std::exception& error) {
        fail(each, error.what());
        cudaGetLastError();
        if (cudaDeviceSynchronize() != cudaSuccess) return false;
      }
    }
    return true;
  }

  [[nodiscard]] const measurements& measured() const { return measured_; }
  [[nodiscard]] int skipped() const { return skipped_; }
  [[nodiscard]] int failed() const { return failed_; }

 private:
  static measurement measure(const timed_case& each, const row_pool& whole_pool) {
    const row_pool pool = whole_pool.first(each.pool_rows());
    const memory_allowance allowance(memory_cap - each.source.bytes(pool.rows()));
    const setting on = each.on(pool);
    const call timed = jobs().at(each.job).prepare(on);
    return {.us = microseconds(timed, on, time_briefly),
            .workspace_bytes = timed.workspace_bytes,
            .held_bytes = allowance.used()};
  }

  void record(const timed_case& each, const row_pool& pool) {
    const timed_case floor{each.source, 0, each.batch, jobs().at(each.job).floor, 0};
    if (!floors_.contains(floor)) floors_.emplace(floor, measure(floor, pool));
    measurement taken = measure(each, pool);
    taken.floor_us = floors_.at(floor).us;
    measured_.emplace(each, taken);
    write(each, taken.us, taken.floor_us, taken.ratio(), taken.workspace_bytes, taken.held_bytes, "");
  }

  void skip(const timed_case& each) {
    ++skipped_;
    write(each, ",,,,", over_allowance().what());
  }

  void fail(const timed_case& each, const std::string& why) {
    constexpr int most_shown = 20;
    if (++failed_ <= most_shown) {
      std::printf("FAILED %s %s %ld %s batch %ld blocks %d: %s\n", each.job.c_str(),
                  each.source.dtype.c_str(), each.source.vocab, each.shape_label().c_str(), each.batch,
                  each.team, why.c_str());
    }
    write(each, ",,,,", std::quoted(why, '"', '"'));
  }

  template <class... Figures>
  void write(const timed_case& each, const Figures&... figures) {
    csv_.add(each.job, each.source.dtype, each.source.vocab, each.source.shape, each.batch,
             each.source.row_offset, each.temperature, each.team, figures...);
  }

  csv_file csv_;
  measurements floors_;
  measurements measured_;
  int skipped_ = 0;
  int failed_ = 0;
};

void print_heading(const char* title) {
  std::printf("\n%-22s %-5s %7s %-10s %5s %6s %7s %8s %7s\n", title, "dtype", "vocab", "shape", "batch",
              "blocks", "floor", "us", "x floor");
}

void print_case(const timed_case& each, const measurement& taken) {
  std::printf("%-22s %-5s %7ld %-10s %5ld %6d %7.1f %8.1f %7.1f\n", each.job.c_str(),
              each.source.dtype.c_str(), each.source.vocab, each.shape_label().c_str(), each.batch, each.team,
              taken.floor_us, taken.us, taken.ratio());
}

void print_ranking(const measurements& measured) {
  constexpr std::size_t most_shown = 40;
  std::vector<std::pair<timed_case, measurement>> ranked(measured.begin(), measured.end());
  std::ranges::sort(ranked, std::greater{}, [](const auto& each) { return each.second.ratio(); });
  print_heading("Worst for each job");
  std::set<std::string> shown;
  for (const auto& [each, taken] : ranked) {
    if (shown.insert(each.job).second) print_case(each, taken);
  }
  ranked.resize(std::min(ranked.size(), most_shown));
  print_heading("Worst of all");
  for (const auto& [each, taken] : ranked) print_case(each, taken);
}

// Each figure is beside its multiple of the first of its series.
void print_growth(const measurements& measured, recorded_logits& recorded) {
  std::printf("\n%-18s %7s %5s %7s %8s %6s %11s %6s\n", "Growth", "vocab", "batch", "x input", "us", "x time",
              "workspace", "x size");
  const auto size = [](const timed_case& each) {
    return static_cast<double>(each.source.bytes(each.rows()));
  };
  for (grid series : growth_grids()) {
    for (const std::string& name : std::vector(series.jobs)) {
      series.jobs = {name};
      const std::set<timed_case> cases = cases_of({series}, recorded);
      if (!std::ranges::all_of(cases, [&](const timed_case& each) { return measured.contains(each); }))
        continue;
      const measurement& first = measured.at(*cases.begin());
      for (const timed_case& each : cases) {
        const measurement& taken = measured.at(each);
        std::printf("%-18s %7ld %5ld %7.1f %8.1f %6.1f %11zu", name.c_str(), each.source.vocab, each.batch,
                    size(each) / size(*cases.begin()), taken.us, taken.us / first.us, taken.workspace_bytes);
        if (first.workspace_bytes != 0) {
          std::printf(" %6.1f", static_cast<double>(taken.workspace_bytes) /
                                    static_cast<double>(first.workspace_bytes));
        }
        std::printf("\n");
      }
    }
  }
}

}  // namespace

bool run_sweep(const grid& only, recorded_logits& recorded, const std::string& csv_path) {
  const auto start = std::chrono::steady_clock::now();
  const auto groups = by_input(selected_cases(only, recorded));
  sweep all(csv_path);
  for (const auto& [source, cases] : groups) {
    if (!all.run(cases, recorded)) {
      std::printf("The device is unusable after that failure, so the sweep ends here\n");
      break;
    }
  }
  print_growth(all.measured(), recorded);
  print_ranking(all.measured());
  std::printf("\n%zu timed, %d over the memory cap, %d failed, in %.1f s\n", all.measured().size(),
              all.skipped(), all.failed(),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return all.failed() == 0;
}

}  // namespace logitkit::bench
