#include "arrays.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// The bounds of an array that has yet to be set up may be anything.
std::int64_t checked(Whole number) {
    constexpr Whole largest = Whole{1} << 56;
    if (number > largest || number < -largest)
        throw Unavailable("of a size that makes no sense; it may not be set up yet");
    return static_cast<std::int64_t>(number);
}

std::optional<std::int64_t> count_in(Dwarf_Die range, std::int64_t lower, const Object& object) try {
    const NativeFrame& frame = object.type.frame();
    if (const auto count = frame.number(range, DW_AT_count, object.storage.address())) return count;
    return frame.number(range, DW_AT_upper_bound, object.storage.address()).transform([&](Whole upper) {
        return checked(std::max<Whole>(upper - lower + 1, 0));
    });
} catch (const Unavailable&) {  // Its elements can still be read.
    return std::nullopt;
}

void require_within(const Dimension& dimension, std::int64_t first, std::int64_t last) {
    if (!dimension.count || (first >= dimension.lower && last < dimension.lower + *dimension.count)) return;
    if (*dimension.count == 0) throw Unavailable("out of bounds: the array is empty");
    throw Unavailable("out of the bounds {} to {}", dimension.lower, dimension.lower + *dimension.count - 1);
}

}  // namespace

std::int64_t Array::count() const {
    std::int64_t all = 1;
    for (const Dimension& dimension : dimensions) {
        if (!dimension.count)
            throw Unavailable("of unknown size; give a range, such as {}",
                              is_fortran ? "a(1:10)" : "a[0:10]");
        all = checked(Whole{all} * *dimension.count);
    }
    return all;
}

Array array_in(const Object& object) {
    const NativeFrame& frame = object.type.frame();
    const Dwarf_Die entry = object.type.entry();
    const std::optional<Address> descriptor = object.storage.address();
    if (frame.number(entry, DW_AT_allocated, descriptor) == 0) throw Unavailable("not allocated");
    if (frame.number(entry, DW_AT_associated, descriptor) == 0) throw Unavailable("not associated");
    const auto data = attribute_of(entry, DW_AT_data_location);
    Array array{
        object.type.target(), data ? frame.locate(*data, descriptor) : object.storage, {}, is_fortran(entry)};

    std::vector<Dwarf_Die> ranges = entries_in(entry);
    if (ranges.empty() || tag_of(ranges.front()) != DW_TAG_subrange_type)
        throw Unavailable("an array of a rank that only the program knows");
    // From the dimension whose elements are neighbours.
    if (!array.is_fortran) std::ranges::reverse(ranges);
    std::optional<std::int64_t> stride = size_of(array.element);
    for (const Dwarf_Die& range : ranges) {
        if (const auto own = frame.number(range, DW_AT_byte_stride, descriptor)) stride = own;
        if (!stride) throw Unavailable("an array whose bounds are optimised out");
        const std::int64_t lower =
            checked(frame.number(range, DW_AT_lower_bound, descriptor).value_or(array.is_fortran ? 1 : 0));
        const Dimension& added =
            array.dimensions.emplace_back(lower, count_in(range, lower, object), checked(*stride));
        stride = added.count.transform([&](Whole count) { return checked(count * added.stride); });
    }
    if (!array.is_fortran) std::ranges::reverse(array.dimensions);
    return array;
}

Array array_at(const Pointer& pointer, std::optional<std::int64_t> count) {
    return {
        pointer.target, Storage(pointer.address), {{0, count.transform(checked), size_of(pointer.target)}}};
}

Value at(Array array, std::span<const Subscript> subscripts) {
    const std::vector<Dimension> all = std::exchange(array.dimensions, {});
    if (subscripts.size() > all.size() || (array.is_fortran && subscripts.size() < all.size()))
        throw Error("the array has {}", counted(all.size(), "dimension"));
    for (const auto& [dimension, subscript] : std::views::zip(all, subscripts)) {
        const std::int64_t first = checked(subscript.first.value_or(dimension.lower));
        if (!subscript.is_range) {
            require_within(dimension, first, first);
        } else if (subscript.end || dimension.count) {
            const std::int64_t end = subscript.end ? checked(*subscript.end) + (array.is_fortran ? 1 : 0)
                                                   : dimension.lower + *dimension.count;
            if (end > first) require_within(dimension, first, end - 1);
            array.dimensions.push_back({first, std::max<std::int64_t>(end - first, 0), dimension.stride});
        } else {
            throw Error("the range needs its end, because the size is not known");
        }
        array.first = array.first + checked(Whole{first - dimension.lower} * dimension.stride);
    }
    array.dimensions.append_range(all | std::views::drop(subscripts.size()));
    return array.dimensions.empty() ? Value(Object{array.element, array.first}) : Value(std::move(array));
}

}  // namespace debugger_stop
