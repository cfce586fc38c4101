// A CSV file that is written as the run goes, so that one that is cut short keeps its figures.
#pragma once

#include <fstream>
#include <iomanip>
#include <stdexcept>
#include <string>
#include <utility>

namespace logitkit::bench {

class csv_file {
 public:
  csv_file(std::string path, const char* header) : path_(std::move(path)), file_(path_) {
    file_ << std::fixed << std::setprecision(2);
    add(header);
  }

  template <class First, class... Rest>
  void add(const First& first, const Rest&... rest) {
    file_ << first;
    ((file_ << ',' << rest), ...);
    if (!(file_ << '\n' << std::flush)) throw std::runtime_error("cannot write " + path_);
  }

 private:
  std::string path_;
  std::ofstream file_;
};

}  // namespace logitkit::bench
