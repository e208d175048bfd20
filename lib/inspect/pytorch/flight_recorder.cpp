#include "debugger_stop/inspect/pytorch/flight_recorder.hpp"

#include <pthread.h>

#include <algorithm>
#include <ranges>
#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

// The structures of torch/csrc/distributed/c10d/FlightRecorder.hpp, as libstdc++ lays them out.

struct RawString {
    Address data;
    std::uint64_t size;
    std::array<char, 16> short_text;
};

struct RawVector {
    Address begin;
    Address end;
    Address limit;
};

struct RawMap {
    std::uint64_t comparison;
    std::uint64_t colour;
    Address root;
    Address first;
    Address last;
    std::uint64_t size;
};

template <std::size_t Room>
struct RawSmallVector {
    Address data;
    std::uint32_t size;
    std::uint32_t capacity;
    std::array<std::int64_t, Room> few;
};

/// What follows an entry's id and epoch.
struct RawEntry {
    std::uint64_t group_id;
    RawString group_description;
    RawString group_name;
    std::uint64_t collective;
    std::array<std::uint64_t, 2> other_numbers;
    RawString name;
    Address traceback;
    Address traceback_owner;
    Address start_event;
    Address end_event;
    std::array<std::int64_t, 2> times;
    std::uint8_t is_message;
    std::array<std::uint32_t, 2> duration;
    std::array<std::int64_t, 4> times_of_discovery;
    RawSmallVector<4> input_dimensions;
    RawVector input_types;
    RawSmallVector<4> output_dimensions;
    RawVector output_types;
    RawSmallVector<8> sizes;
    std::uint64_t thread;
    RawString thread_name;
    std::uint8_t is_retired;
};

/// Two maps follow: at once, or after the epoch and an unordered map.
struct RawHead {
    std::uint8_t is_enabled;
    std::uint8_t has_native_stacks;
    pthread_mutex_t mutex;
    RawVector entries;
    std::uint64_t capacity;
    std::uint64_t next;
    std::uint64_t next_id;

    bool is_locked() const { return mutex.__data.__lock != 0; }
};

constexpr Address size_of_epochs = 8 + 56;
constexpr std::uint64_t most_entries = 1 << 18;

template <typename Raw>
Raw from_bytes(std::string_view bytes) {
    Raw raw{};
    bytes.copy(reinterpret_cast<char*>(&raw), sizeof raw);
    return raw;
}

/// Zeros for what cannot be read.
template <typename Raw>
Raw read_raw(const ProcessImage& image, Address address) {
    return from_bytes<Raw>(image.read(address, sizeof(Raw)));
}

/// A map points back to itself, from its root or for lack of one.
bool is_map(const ProcessImage& image, Address address) {
    const auto map = read_raw<RawMap>(image, address);
    const Address header = address + offsetof(RawMap, colour);
    return (map.size == 0 ? map.first : read_raw<Address>(image, map.root + 8)) == header;
}

bool is_in_place(const RawString& text, Address address) {
    return text.size < 4096 &&
           (text.data == address + offsetof(RawString, short_text) ? text.size < 16 : text.data != 0);
}

bool has_the_layout(const RawEntry& entry, Address address) {
    const Address few_sizes = address + offsetof(RawEntry, sizes) + offsetof(decltype(entry.sizes), few);
    return is_in_place(entry.group_name, address + offsetof(RawEntry, group_name)) &&
           is_in_place(entry.name, address + offsetof(RawEntry, name)) &&
           is_in_place(entry.thread_name, address + offsetof(RawEntry, thread_name)) && entry.name.size > 0 &&
           (entry.sizes.data == few_sizes || entry.sizes.capacity > entry.sizes.few.size()) &&
           entry.is_message <= 1 && entry.is_retired <= 1;
}

std::string text_of(const ProcessImage& image, const RawString& text, Address address) {
    return text.data == address + offsetof(RawString, short_text)
               ? std::string(text.short_text.data(), text.size)
               : image.read(text.data, text.size);
}

/// NCCL's operations in a batch have no events of their own, and are never retired. The entry for the whole
/// batch follows them.
void settle_batches(std::vector<FlightRecorder::Entry>& entries, const std::vector<bool>& has_events) {
    std::map<std::string_view, bool> is_batch_pending;
    for (std::size_t at = entries.size(); at-- > 0;) {
        FlightRecorder::Entry& entry = entries[at];
        if (entry.is_pending && !has_events[at]) {
            entry.is_pending = is_batch_pending[entry.group];
        } else {
            is_batch_pending[entry.group] = entry.is_pending && entry.name.ends_with(":coalesced");
        }
    }
}

bool may_have_a_recorder(std::string_view path) {
    return starts_with_one_of(file_name(path), "libtorch_cpu.so libtorch_cuda.so libtorch_hip.so");
}

}  // namespace

std::optional<FlightRecorder> FlightRecorder::at(const ProcessImage& image, Address address,
                                                 bool is_for_gpus) {
    const auto head = read_raw<RawHead>(image, address);
    if (head.is_enabled != 1 || head.has_native_stacks > 1 || head.capacity - 1 >= most_entries ||
        head.next > head.capacity)
        return std::nullopt;
    for (const bool has_epochs : {true, false}) {
        const Address maps = address + sizeof head + (has_epochs ? size_of_epochs : 0);
        if (is_map(image, maps) && is_map(image, maps + sizeof(RawMap)))
            return FlightRecorder(image, address, has_epochs, is_for_gpus);
    }
    return std::nullopt;
}

/// A function's static variable points to it. The compiler puts that next to its guard, which is 1 once it is
/// set.
std::optional<FlightRecorder> FlightRecorder::find_in(const ProcessImage& image,
                                                      const LoadedBinary& library) {
    const bool is_for_gpus = !file_name(library.binary->name()).starts_with("libtorch_cpu");
    // CUDA's library has 14 MB of variables to search, so the place is remembered for each file, and a miss
    // for a moment.
    static std::map<std::string, Address> variables;
    if (const auto known = variables.find(library.binary->identity()); known != variables.end())
        return at(image, read_raw<Address>(image, known->second + library.bias), is_for_gpus);

    static std::map<std::pair<pid_t, bool>, std::chrono::steady_clock::time_point> misses;
    const auto now = std::chrono::steady_clock::now();
    std::erase_if(misses, [&](const auto& miss) { return now - miss.second > std::chrono::seconds(2); });
    if (!misses.try_emplace({image.main_thread(), is_for_gpus}, now).second) return std::nullopt;

    const auto [unaligned, size, is_thread_local] = library.binary->zeroed_data();
    const Address start = unaligned & ~Address{7};
    const std::string bytes = image.read(start + library.bias, std::min<Address>(size + 8, 64 << 20));
    const std::span words(reinterpret_cast<const Address*>(bytes.data()), bytes.size() / sizeof(Address));
    for (std::size_t word = 1; word + 1 < words.size(); ++word) {
        if ((words[word - 1] != 1 && words[word + 1] != 1) || words[word] < 4096 || words[word] % 16 != 0)
            continue;
        if (const auto recorder = at(image, words[word], is_for_gpus)) {
            variables[library.binary->identity()] = start + word * sizeof(Address);
            return recorder;
        }
    }
    return std::nullopt;
}

std::vector<FlightRecorder> FlightRecorder::find(AddressSpace& space) {
    std::vector<FlightRecorder> found;
    for (const LoadedBinary& library : space.binaries_where(may_have_a_recorder)) {
        if (const auto recorder = find_in(space.image(), library)) found.push_back(*recorder);
    }
    return found;
}

std::uint64_t FlightRecorder::serial() const { return read_raw<RawHead>(*image_, address_).next_id; }

/// Nothing if the rank was changing them.
std::optional<std::vector<FlightRecorder::Entry>> FlightRecorder::try_to_read() const {
    const auto head = read_raw<RawHead>(*image_, address_);
    if (head.is_locked()) return std::nullopt;

    const Address stride = size_of_ids() + sizeof(RawEntry);
    const Address size = head.entries.end - head.entries.begin;
    const std::size_t count = size / stride;
    bool is_valid = size % stride == 0 && count <= std::min(head.capacity, most_entries);
    const std::string ring = is_valid ? image_->read(head.entries.begin, size) : "";
    is_valid &= ring.size() == size;

    // What has been recorded meanwhile has overwritten the oldest entries.
    const auto later = read_raw<RawHead>(*image_, address_);
    const std::uint64_t recorded_since = later.next_id - head.next_id + (later.is_locked() ? 1 : 0);
    if (recorded_since > 0 && (later.entries.begin != head.entries.begin || recorded_since >= count))
        return std::nullopt;
    const std::size_t overwritten = count + recorded_since - std::min(count + recorded_since, head.capacity);

    std::vector<Entry> entries;
    std::vector<bool> has_events;
    for (std::size_t age = overwritten; is_valid && age < count; ++age) {
        const Address offset = (head.next + age) % count * stride + size_of_ids();
        const Address address = head.entries.begin + offset;
        const auto raw = from_bytes<RawEntry>(std::string_view(ring).substr(offset));
        is_valid = has_the_layout(raw, address);
        if (!is_valid) break;
        entries.push_back({text_of(*image_, raw.group_name, address + offsetof(RawEntry, group_name)),
                           raw.collective, text_of(*image_, raw.name, address + offsetof(RawEntry, name)),
                           raw.is_message != 0, raw.is_retired == 0, address,
                           from_bytes<std::uint64_t>(std::string_view(ring).substr(offset - size_of_ids()))});
        has_events.push_back(raw.end_event != 0);
    }
    if (!is_valid && recorded_since > 0) return std::nullopt;
    if (!is_valid) throw Error("its PyTorch's flight recorder has a layout that this release does not know");
    if (is_for_gpus_) settle_batches(entries, has_events);
    return entries;
}

std::vector<FlightRecorder::Entry> FlightRecorder::entries() const {
    for (int tries = 0; tries < 20; ++tries) {
        if (auto entries = try_to_read()) return std::move(*entries);
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    throw Error("it was inside PyTorch's flight recorder at every look");
}

/// The id is the first thing to be overwritten.
bool FlightRecorder::is_still_there(const Entry& entry) const {
    return read_raw<std::uint64_t>(*image_, entry.address - size_of_ids()) == entry.id;
}

std::string FlightRecorder::data_of(const Entry& entry) const {
    constexpr std::array types{"uint8",   "int8",    "int16",     "int32",     "int64",      "float16",
                               "float32", "float64", "complex32", "complex64", "complex128", "bool",
                               "qint8",   "quint8",  "qint32",    "bfloat16"};
    const auto raw = read_raw<RawEntry>(*image_, entry.address);
    if (raw.input_dimensions.size == 0 || raw.input_types.begin == raw.input_types.end) return "";
    const auto dimensions =
        std::min<std::uint64_t>(read_raw<std::uint64_t>(*image_, raw.input_dimensions.data), 64);
    std::uint64_t elements = 1;
    for (std::uint64_t dimension = 0; dimension < dimensions; ++dimension)
        elements *= read_raw<std::uint64_t>(*image_, raw.sizes.data + dimension * sizeof elements);
    const auto type = read_raw<std::uint8_t>(*image_, raw.input_types.begin);
    if (!is_still_there(entry)) return "";
    return type < types.size() ? fmt::format("{} {}", elements, types[type])
                               : fmt::format("{} of type {}", elements, type);
}

std::vector<FlightRecorder::Call> FlightRecorder::traceback_of(const Entry& entry) const {
    constexpr Address most_frames = 1000;
    const auto frames =
        read_raw<RawVector>(*image_, read_raw<RawEntry>(*image_, entry.address).traceback + sizeof(Address));
    const std::string bytes =
        image_->read(frames.begin, std::min(frames.end - frames.begin, most_frames * sizeof(Call)));
    std::vector<Call> calls;
    for (std::size_t at = 0; at + sizeof(Call) <= bytes.size(); at += sizeof(Call))
        calls.push_back(from_bytes<Call>(std::string_view(bytes).substr(at)));
    return is_still_there(entry) ? calls : std::vector<Call>();
}

}  // namespace debugger_stop
