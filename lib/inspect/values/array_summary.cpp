#include "debugger_stop/inspect/values/array_summary.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

#include <fmt/ranges.h>

#include "arithmetic.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

/// Reads memory in large pieces, and keeps only the last.
class Window {
public:
    Window(const ProcessImage& image, Address size) : image_(image), size_(size) {}

    template <typename Element>
    Element at(Address address) {
        if (address - start_ >= bytes_.size() || bytes_.size() - (address - start_) < sizeof(Element))
            move_to(address, sizeof(Element));
        Element element;
        std::memcpy(&element, &bytes_[address - start_], sizeof element);
        return element;
    }

private:
    void move_to(Address address, std::size_t least) {
        // An array with a negative stride is read downwards.
        const bool is_going_down = address < start_ && address > size_;
        start_ = is_going_down ? address + least - size_ : address;
        bytes_ = image_.read(start_, size_);
        if (is_going_down && bytes_.size() < size_) bytes_ = image_.read(start_ = address, size_);
        if (bytes_.size() < least) throw Unavailable::behind_bad_pointer(address);
    }

    const ProcessImage& image_;
    Address size_;
    Address start_ = 0;
    std::string bytes_;
};

}  // namespace

std::optional<NumberArray> NumberArray::of(const Array& array) {
    const Type::Kind kind = array.element.kind();
    if ((kind != Type::Kind::number && kind != Type::Kind::complex) || !array.first.address())
        return std::nullopt;
    NumberArray numbers;
    numbers.image_ = &array.element.frame().space->image();
    numbers.first_ = *array.first.address();
    numbers.format_ = array.element.format();
    numbers.dimensions_ = array.dimensions;
    numbers.count_ = array.count();
    numbers.is_complex_ = kind == Type::Kind::complex;
    numbers.is_fortran_ = array.is_fortran;
    Whole extent = numbers.format_.size;
    for (const Dimension& dimension : array.dimensions)
        extent += Whole{*dimension.count} * std::abs(dimension.stride);
    if (extent < Whole{numbers.count_} * numbers.format_.size)
        throw Unavailable("an array whose elements overlap; it may not be set up yet");
    if (!array.is_fortran) std::ranges::reverse(numbers.dimensions_);
    if (numbers.is_complex_)
        numbers.dimensions_.insert(numbers.dimensions_.begin(),
                                   {0, 2, static_cast<std::int64_t>(numbers.format_.size)});
    return numbers;
}

std::string NumberArray::subscripts_of(std::int64_t position) const {
    std::vector<std::int64_t> indices;
    for (const Dimension& dimension : dimensions_) {
        indices.push_back(dimension.lower + position % *dimension.count);
        position /= *dimension.count;
    }
    if (is_complex_) indices.erase(indices.begin());
    if (is_fortran_) return fmt::format("({})", fmt::join(indices, ","));
    std::ranges::reverse(indices);
    return fmt::format("[{}]", fmt::join(indices, "]["));
}

template <typename Element>
ValueText NumberArray::summary_as() const {
    constexpr std::int64_t largest_window = 256 << 10;
    const Dimension& inner = dimensions_.front();
    const bool is_sparse = std::abs(inner.stride) > largest_window / 16;
    Window window(*image_, is_sparse ? sizeof(Element)
                                     : std::min(largest_window, std::max<std::int64_t>(bytes(), 4096)));

    std::optional<std::pair<Element, Element>> extremes;
    std::optional<std::int64_t> first_nan;
    const std::int64_t rows = count_ * (is_complex_ ? 2 : 1) / *inner.count;
    for (std::int64_t row = 0; row < rows; ++row) {
        Address address = first_;
        std::int64_t rest = row;
        for (const Dimension& dimension : dimensions_ | std::views::drop(1)) {
            address += static_cast<Address>(rest % *dimension.count) * dimension.stride;
            rest /= *dimension.count;
        }
        for (std::int64_t column = 0; column < *inner.count; ++column, address += inner.stride) {
            const auto element = window.at<Element>(address);
            if constexpr (std::is_floating_point_v<Element>) {
                if (std::isnan(element)) {
                    if (!first_nan) first_nan = row * *inner.count + column;
                    continue;
                }
            }
            extremes =
                extremes ? std::pair(std::min(extremes->first, element), std::max(extremes->second, element))
                         : std::pair(element, element);
        }
    }

    ValueText summary{fmt::format("{} elements", count_),
                      first_nan ? ValueText::Kind::has_nan : ValueText::Kind::other};
    if (extremes) {
        summary.text += fmt::format(", least{0} {1}, greatest{0} {2}", is_complex_ ? " part" : "",
                                    to_string(format_.decode(bytes_of(extremes->first))),
                                    to_string(format_.decode(bytes_of(extremes->second))));
    }
    if (first_nan) summary.text += ", first NaN at " + subscripts_of(*first_nan);
    return summary;
}

ValueText NumberArray::summary() const {
    const bool is_signed = format_.kind == NumberFormat::Kind::signed_whole;
    if (format_.kind == NumberFormat::Kind::real)
        return format_.size == sizeof(float)    ? summary_as<float>()
               : format_.size == sizeof(double) ? summary_as<double>()
                                                : summary_as<long double>();
    switch (format_.size) {
        case 1: return is_signed ? summary_as<std::int8_t>() : summary_as<std::uint8_t>();
        case 2: return is_signed ? summary_as<std::int16_t>() : summary_as<std::uint16_t>();
        case 4: return is_signed ? summary_as<std::int32_t>() : summary_as<std::uint32_t>();
        case 8: return is_signed ? summary_as<std::int64_t>() : summary_as<std::uint64_t>();
        default: return summary_as<Whole>();
    }
}

}  // namespace debugger_stop
