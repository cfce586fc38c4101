#include "table.hpp"

#include <cstdio>

#include "csv_file.hpp"
#include "timing.hpp"

namespace logitkit::bench {
namespace {

double time_case(timed_case each, int team, const row_pool& pool) {
  each.team = team;
  try {
    const setting on = each.on(pool);
    return microseconds(jobs().at(each.job).prepare(on), on, time_fully);
  } catch (const std::exception& error) {
    throw std::runtime_error(each.job + " at batch " + std::to_string(each.batch) + ": " + error.what());
  }
}

}  // namespace

void run_table(const std::vector<grid>& grids, const std::vector<int>& teams, recorded_logits& recorded,
               const std::string& csv_path) {
  const auto groups = by_input(cases_of(grids, recorded));
  csv_file csv(csv_path, "job,dtype,vocab,shape,batch,us");
  std::printf("%-22s %-5s %7s %-10s %6s %9s %8s %9s\n", "job", "dtype", "vocab", "shape", "batch", "floor us",
              "x floor", "us");
  for (const auto& [source, cases] : groups) {
    const row_pool pool = pool_for(cases, recorded);
    std::map<timed_case, double> measured;
    const auto record = [&](timed_case each, const std::string& name) {
      each.job = name;
      if (!measured.contains(each)) {
        measured[each] = time_case(each, teams.front(), pool);
        csv.add(name, each.source.dtype, each.source.vocab, each.shape_label(), each.batch, measured[each]);
      }
      return measured[each];
    };
    for (const timed_case& each : cases) {
      const double floor = record(each, jobs().at(each.job).floor);
      const double us = record(each, each.job);
      std::printf("%-22s %-5s %7ld %-10s %6ld %9.1f %8.2f %9.1f", each.job.c_str(), source.dtype.c_str(),
                  source.vocab, each.shape_label().c_str(), each.batch, floor, us / floor, us);
      for (std::size_t i = 1; i < teams.size(); ++i) std::printf(" %7.1f", time_case(each, teams[i], pool));
      std::printf("\n");
    }
  }
}

}  // namespace logitkit::bench
