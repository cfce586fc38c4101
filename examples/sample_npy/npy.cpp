#include "npy.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace example::npy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint32_t max_header_bytes = 1U << 20U;

[[noreturn]] void fail(const std::string& cause) { throw std::runtime_error(cause); }

std::string dtype_name(std::string_view descr) {
  static const std::map<char, std::string> kinds{
      {'b', "boolean"},
      {'c', "complex"},
      {'f', "extended precision"},
      {'i', "integer"},
      {'u', "integer"},
      {'M', "datetime"},
      {'m', "time span"},
      {'O', "pickled Python objects"},
      {'S', "text"},
      {'U', "text"},
      {'V', "raw bytes, which is how bfloat16 and fp8 are saved"},
  };
  const auto kind = descr.size() < 2 ? kinds.end() : kinds.find(descr[1]);
  const std::string quoted = std::string("'").append(descr).append("'");
  return kind == kinds.end() ? quoted : quoted + " (" + kind->second + ")";
}

[[noreturn]] void refuse_dtype(const std::string& name) {
  fail("the dtype is " + name + "; save the array as float16, float32 or float64");
}

/// Parses the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}.
class header_parser {
 public:
  explicit header_parser(std::string_view text) : rest_(text) {}

  header parse() {
    std::set<std::string_view> keys;
    expect("{");
    items_until("}", [&] {
      const std::string_view key = string();
      if (!keys.insert(key).second) malformed("a key is repeated");
      expect(":");
      value_of(key);
    });
    if (keys.size() != 3) malformed("it needs descr, fortran_order and shape");
    skip_space();
    if (!rest_.empty()) malformed("text follows the dictionary");
    return header_;
  }

 private:
  [[noreturn]] static void malformed(const std::string& why) { fail("the header is malformed: " + why); }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view text) {
    skip_space();
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) malformed("expected " + std::string(text));
  }

  void items_until(std::string_view close, auto parse_item) {
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string_view string() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!accept(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      expect(quote);
      return text;
    }
    malformed("expected a string");
  }

  std::int64_t extent() {
    skip_space();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{} || value < 0) malformed("the shape must hold integers from 0 to 2^63 - 1");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 wrote its long integers so.
    return value;
  }

  void dtype() {
    if (accept("[")) refuse_dtype("structured");
    const std::string_view descr = string();
    const bool has_byte_order = descr.starts_with('<') || descr.starts_with('>');
    const std::string_view type = has_byte_order ? descr.substr(1) : "";
    if (type != "f2" && type != "f4" && type != "f8") refuse_dtype(dtype_name(descr));
    header_.big_endian = descr.front() == '>';
    header_.item_bytes = type.back() - '0';
  }

  void value_of(std::string_view key) {
    if (key == "descr") {
      dtype();
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order) expect("False");
    } else if (key == "shape") {
      expect("(");
      items_until(")", [&] { header_.shape.push_back(extent()); });
    } else {
      malformed("it has an unknown key");
    }
  }

  std::string_view rest_;
  header header_;
};

std::string read_up_to(std::istream& file, std::size_t count) {
  std::string bytes(count, '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(count));
  bytes.resize(static_cast<std::size_t>(file.gcount()));
  return bytes;
}

std::string read_header_bytes(std::istream& file, std::size_t count) {
  std::string bytes = read_up_to(file, count);
  if (bytes.size() < count) fail("the file is cut off inside its header");
  return bytes;
}

void read_magic(std::istream& file) {
  const std::string start = read_up_to(file, magic.size());
  if (start.empty()) fail("the file is empty");
  if (magic.starts_with(start)) return;
  if (start.starts_with("PK")) {
    fail("this is a zip archive (.npz or torch.save), not a .npy file; save one array with numpy.save");
  }
  if (start.starts_with('\x80')) fail("this is a pickle, not a .npy file; save the array with numpy.save");
  fail("this is not a .npy file: it does not start with numpy's magic string");
}

header read_header(std::istream& file) {
  read_magic(file);
  const std::string version = read_header_bytes(file, 2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail("format version " + std::to_string(major) + "." + std::to_string(minor) + " is not 1.0, 2.0 or 3.0");
  }
  std::uint32_t length = 0;
  for (std::uint32_t shift = 0; const char byte : read_header_bytes(file, major == 1 ? 2 : 4)) {
    length |= std::uint32_t{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  if (length > max_header_bytes) fail("the header is malformed: its length is over 1 MiB");
  return header_parser(read_header_bytes(file, length)).parse();
}

std::int64_t data_bytes(const header& array) {
  if (std::ranges::count(array.shape, 0) > 0) return 0;
  std::int64_t bytes = array.item_bytes;
  for (const std::int64_t extent : array.shape) {
    if (bytes > INT64_MAX / extent) fail("the shape is too large for any file");
    bytes *= extent;
  }
  return bytes;
}

template <class T>
void read_elements(std::istream& file, std::span<T> elements, bool big_endian) {
  if (!file.read(reinterpret_cast<char*>(elements.data()),
                 static_cast<std::streamsize>(elements.size_bytes()))) {
    fail("the data could not be read to its end");
  }
  if (big_endian == (std::endian::native == std::endian::big)) return;
  for (T& element : elements) std::ranges::reverse(std::as_writable_bytes(std::span(&element, 1)));
}

/// Turns an index over the leading dimensions from C order into Fortran order.
std::size_t fortran_index(std::size_t c_index, std::span<const std::int64_t> leading) {
  std::size_t index = 0;
  for (std::size_t axis = leading.size(); axis-- > 0;) {
    const auto extent = static_cast<std::size_t>(leading[axis]);
    index = index * extent + c_index % extent;
    c_index /= extent;
  }
  return index;
}

/// In Fortran order whole columns follow one another. Taking a band of them at a time writes whole cache
/// lines, and needs no second copy of the array.
template <class T>
void read_transposed(std::istream& file, const header& array, std::span<T> elements) {
  constexpr std::size_t band_columns = 64;
  const auto leading = std::span(array.shape).first(array.shape.size() - 1);
  const auto columns = static_cast<std::size_t>(array.shape.back());
  const std::size_t rows = elements.size() / columns;
  std::vector<T> band;
  for (std::size_t first = 0; first < columns; first += band_columns) {
    const std::size_t width = std::min(band_columns, columns - first);
    band.resize(width * rows);
    read_elements<T>(file, band, array.big_endian);
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t source = fortran_index(row, leading);
      for (std::size_t i = 0; i < width; ++i) elements[row * columns + first + i] = band[i * rows + source];
    }
  }
}

template <class T>
std::vector<T> read_array(std::istream& file, const header& array, std::size_t count) {
  std::vector<T> elements(count);
  if (array.fortran_order && count > 1) {
    read_transposed<T>(file, array, elements);
  } else {
    read_elements<T>(file, elements, array.big_endian);
  }
  return elements;
}

}  // namespace

reader::reader(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) fail("this is a directory, not a .npy file");
  if (std::filesystem::is_other(path)) fail("this is a pipe or a device, not a regular file");
  file_.open(path, std::ios::binary);
  if (!file_) fail(std::generic_category().message(errno));
  header_ = read_header(file_);

  const std::int64_t needed = data_bytes(header_);
  const std::int64_t present = static_cast<std::int64_t>(std::filesystem::file_size(path)) - file_.tellg();
  if (present < needed) {
    fail("the file is cut off: it has " + std::to_string(present) + " of the " + std::to_string(needed) +
         " bytes of data that its shape needs");
  }
  if (present > needed) {
    fail(std::to_string(present - needed) + " trailing bytes follow the array; a file must hold just one");
  }
  count_ = static_cast<std::size_t>(needed / header_.item_bytes);
}

values reader::read() {
  if (header_.item_bytes == 2) return read_array<__half>(file_, header_, count_);
  if (header_.item_bytes == 4) return read_array<float>(file_, header_, count_);
  return read_array<double>(file_, header_, count_);
}

}  // namespace example::npy
