#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/inspect/symbols/address_space.hpp"

namespace debugger_stop {

/// PyTorch's flight recorder, which is a ring of a rank's latest operations. gloo has one, and NCCL another.
/// It is read while the rank runs.
///
/// No symbol or debug information leads to it. It is known by its shape, which is checked at every read.
class FlightRecorder {
public:
    struct Entry {
        std::string group;
        std::uint64_t collective = 0;  ///< How many the group has started, with this one.
        std::string name;              ///< "gloo:all_reduce", or "nccl:send 0->1"
        bool is_message = false;
        bool is_pending = false;
        Address address = 0;
        std::uint64_t id = 0;
    };

    /// A code object of Python's, and an offset in it.
    struct Call {
        Address code = 0;
        std::int32_t offset = 0;
    };

    /// Those that are turned on, and have a layout that we know.
    static std::vector<FlightRecorder> find(AddressSpace& space);

    /// Nothing unless the memory there has the shape of one.
    static std::optional<FlightRecorder> at(const ProcessImage& image, Address address, bool is_for_gpus);

    bool is_for_gpus() const { return is_for_gpus_; }

    /// Changes with each operation that is recorded.
    std::uint64_t serial() const;

    /// Oldest first. Throws if they do not have the layout.
    std::vector<Entry> entries() const;

    /// The number and type of the elements of its first input: "1024 float32". Empty if it has none, or has
    /// been overwritten.
    std::string data_of(const Entry& entry) const;

    /// The Python frames that have started it, innermost first. None if it has been overwritten.
    std::vector<Call> traceback_of(const Entry& entry) const;

private:
    FlightRecorder(const ProcessImage& image, Address address, bool has_epochs, bool is_for_gpus)
        : image_(&image), address_(address), has_epochs_(has_epochs), is_for_gpus_(is_for_gpus) {}

    static std::optional<FlightRecorder> find_in(const ProcessImage& image, const LoadedBinary& library);
    Address size_of_ids() const { return has_epochs_ ? 16 : 8; }
    bool is_still_there(const Entry& entry) const;
    std::optional<std::vector<Entry>> try_to_read() const;

    const ProcessImage* image_;
    Address address_;
    bool has_epochs_;  ///< From 2.10, the recorder and each entry have one more field.
    bool is_for_gpus_;
};

}  // namespace debugger_stop
