#pragma once

#include "debugger_stop/inspect/values/value.hpp"
#include "debugger_stop/model/value_text.hpp"

namespace debugger_stop {

/// An array of numbers in a process's memory. It needs no frame, so it can be read when the thread runs
/// again.
class NumberArray {
public:
    /// Nothing for any other array.
    static std::optional<NumberArray> of(const Array& array);

    std::int64_t bytes() const { return count_ * static_cast<std::int64_t>(format_.size); }

    /// "1000 elements, least 0, greatest 0.5, first NaN at [7]". Throws Unavailable.
    ValueText summary() const;

private:
    template <typename Element>
    ValueText summary_as() const;
    std::string subscripts_of(std::int64_t position) const;

    const ProcessImage* image_ = nullptr;
    Address first_ = 0;
    NumberFormat format_;
    std::vector<Dimension>
        dimensions_;  ///< From the one that changes fastest. The parts of a complex number are one.
    std::int64_t count_ = 0;
    bool is_complex_ = false;
    bool is_fortran_ = false;
};

}  // namespace debugger_stop
