#include "shard_table.hpp"

#include <cstdio>

#include "csv_file.hpp"
#include "sharded_step.hpp"

namespace logitkit::bench {
namespace {

const std::map<std::string, sharded_job>& sharded_jobs() {
  static const std::map<std::string, sharded_job> all{
      {"greedy", {greedy}},
      {"plain", {plain}},
      {"top_k_50", {top_k_50}},
      {"top_k_top_p", {top_k_top_p}},
      {"top_p", {top_p}},
      {"min_p", {min_p}},
      {"top_k_20000_top_p", {top_k_20000_top_p}},
      {"serving_step", {.asked = {.top_k = work{}.top_k, .top_p = work{}.top_p}, .served = true}},
  };
  return all;
}

std::vector<std::string> sharded_job_names() {
  std::vector<std::string> names;
  for (const auto& [name, each] : sharded_jobs()) names.push_back(name);
  return names;
}

void require_sharded_jobs(const std::set<timed_case>& cases) {
  for (const timed_case& each : cases) {
    if (sharded_jobs().contains(each.job)) continue;
    std::string message = each.job + " is not among the sharded jobs:";
    for (const std::string& name : sharded_job_names()) message += ' ' + name;
    throw std::runtime_error(message);
  }
}

// Returns whether it passed.
bool report(const timed_case& each, const row_pool& pool, bool with_logprob,
            const std::vector<std::int32_t>& rank_counts, csv_file& csv) {
  sharded_job asked = sharded_jobs().at(each.job);
  asked.with_logprob = with_logprob;
  const input& source = each.source;
  const char* logprob = with_logprob ? "yes" : "no";
  const auto print_case = [&] {
    std::printf("%-17s %-7s %6ld %5ld ", each.job.c_str(), logprob, source.vocab, each.batch);
  };
  try {
    const double unsharded_us = unsharded_microseconds(asked, each.on(pool));
    for (const std::int32_t ranks : rank_counts) {
      const sharded_figures figures = measure_sharded(asked, each.on(pool), ranks);
      const double times_fewer =
          static_cast<double>(source.bytes(each.batch)) / static_cast<double>(figures.gathered_bytes);
      print_case();
      std::printf("%5d %7zu %9zu %7.1f %7.1f %9.1f\n", ranks, figures.collectives, figures.gathered_bytes,
                  times_fewer, figures.slowest_rank_us, unsharded_us);
      csv.add(each.job, logprob, source.dtype, source.vocab, each.shape_label(), each.batch, ranks,
              figures.collectives, figures.gathered_bytes, times_fewer, figures.slowest_rank_us,
              unsharded_us);
    }
    return true;
  } catch (const std::exception& error) {
    print_case();
    std::printf("FAILED: %s\n", error.what());
    cudaGetLastError();
    check(cudaDeviceSynchronize());
    return false;
  }
}

}  // namespace

std::vector<grid> standard_shard_suite() {
  const std::vector<std::string> few{"top_k_top_p", "top_p"};
  return {{.jobs = sharded_job_names(), .batches = {256}},
          {.jobs = few, .batches = {1, 32, 1024}},
          {.jobs = few, .vocabs = {151936}, .batches = {256}}};
}

bool run_shard_table(const std::vector<grid>& grids, const std::vector<std::int32_t>& rank_counts,
                     recorded_logits& recorded, const std::string& csv_path) {
  const std::set<timed_case> all = cases_of(grids, recorded);
  require_sharded_jobs(all);
  csv_file csv(
      csv_path,
      "job,logprob,dtype,vocab,shape,batch,ranks,collectives,gathered_bytes,times_fewer_bytes,rank_us,"
      "unsharded_us");
  std::printf("%-17s %-7s %6s %5s %5s %7s %9s %7s %7s %9s\n", "job", "logprob", "vocab", "batch", "ranks",
              "gathers", "bytes", "x fewer", "rank us", "unsharded");
  bool passed = true;
  for (const auto& [source, cases] : by_input(all)) {
    std::printf("%s %s\n", source.dtype.c_str(), cases.front().shape_label().c_str());
    const row_pool pool = pool_for(cases, recorded);
    for (const timed_case& each : cases) {
      // A serving step records the log-prob in any case.
      if (!sharded_jobs().at(each.job).served) passed = report(each, pool, false, rank_counts, csv) && passed;
      passed = report(each, pool, true, rank_counts, csv) && passed;
    }
  }
  return passed;
}

}  // namespace logitkit::bench
