// libFuzzer target: what reads a user's expression, a stranger's snapshot or core, or a job's memory.
// The first byte, from "0" on, chooses the reader.

#include <array>
#include <cstring>
#include <string_view>

#include "debugger_stop/analysis/deadlock.hpp"
#include "debugger_stop/analysis/explanation.hpp"
#include "debugger_stop/formats/deadlock.hpp"
#include "debugger_stop/formats/explanation.hpp"
#include "debugger_stop/formats/page.hpp"
#include "debugger_stop/formats/queues.hpp"
#include "debugger_stop/formats/saved.hpp"
#include "debugger_stop/formats/stacks.hpp"
#include "debugger_stop/formats/table.hpp"
#include "debugger_stop/inspect/image/core_file.hpp"
#include "debugger_stop/inspect/python/line_table.hpp"
#include "debugger_stop/inspect/python/objects.hpp"
#include "debugger_stop/inspect/pytorch/flight_recorder.hpp"
#include "debugger_stop/inspect/runtimes/recording_copy.hpp"
#include "debugger_stop/inspect/values/evaluator.hpp"
#include "debugger_stop/inspect/values/show_value.hpp"
#include "debugger_stop/os/file.hpp"
#include "lib/inspect/runtimes/recorded_queues.hpp"
#include "tests/support/bare_memory.hpp"

namespace debugger_stop::testing {
namespace {

/// A process whose memory is the input, again and again, so that every pointer leads somewhere.
class RepeatedMemory final : public BareMemory {
public:
    explicit RepeatedMemory(std::string_view bytes) : bytes_(bytes) {}

    std::string read(Address address, std::size_t size) const override {
        constexpr std::size_t most = 1 << 16;
        std::string copy;
        while (!bytes_.empty() && copy.size() < std::min(size, most))
            copy.append(bytes_.substr((address + copy.size()) % bytes_.size(), size - copy.size()));
        return copy;
    }

private:
    std::string_view bytes_;
};

/// An Error is how each of them refuses. Any other exception is a fault.
template <typename Work>
void attempt(Work work) try {
    work();
} catch (const Error&) {
}

void read_expression(std::string_view input) {
    const TypedExpression typed(input);
    for (const bool is_other_language : {false, true}) {
        const Evaluator evaluator{[](const std::string& name) { return Value(Number(Whole{name[0] - 'b'})); },
                                  5, is_other_language};
        attempt([&] { show(evaluator.value_of(*typed.readings(is_other_language).front()), Length::full); });
    }
}

void read_snapshot(std::string_view input) {
    const Snapshot snapshot = from_saved(input);
    if (snapshot.rank_count > 1000) return;
    const Explanation explanation = explain(snapshot);
    explanation_text(snapshot, explanation);
    deadlock_text(snapshot, diagnose(snapshot));
    stacks_text(snapshot);
    stacks_json(snapshot);
    queues_text(snapshot);
    ranks_text(snapshot);
    snapshot_html(snapshot, explanation, [](const std::string&) { return ""; });
}

void read_core(std::string_view input) {
    const Fd file = memory_file(input);
    const CoreFile core(fmt::format("/proc/self/fd/{}", file.get()));
    for (const Mapping& mapping : core.mappings()) core.read(mapping.end - 8, 4096);
    for (const pid_t thread : core.threads()) core.with_registers(thread, [](const Registers&) {});
}

void read_python(std::string_view input) {
    const RepeatedMemory image(input);
    for (int minor = PythonLayout::oldest; minor <= PythonLayout::newest; ++minor) {
        attempt([&] { python_line_at(minor, input, 1, std::ssize(input)); });
        attempt([&] {
            const PythonLayout layout = PythonLayout::of(3, minor, image.read(0, 4096));
            PythonObjects objects(image, layout);
            constexpr Address object = 64;
            attempt([&] { objects.describe(object); });
            attempt([&] { objects.items(object); });
            attempt([&] { objects.attributes(object); });
            attempt([&] { objects.class_attribute(object, "name"); });
            attempt([&] { objects.frame_at(object, 16); });
        });
    }
}

void read_flight_recorder(std::string_view input) {
    const RepeatedMemory image(input);
    const auto recorder = FlightRecorder::at(image, 0, false);
    for (const FlightRecorder::Entry& entry :
         recorder ? recorder->entries() : std::vector<FlightRecorder::Entry>()) {
        recorder->data_of(entry);
        recorder->traceback_of(entry);
    }
}

void read_mpi_recorder(std::string_view input) {
    const RepeatedMemory image(input);
    const auto copy = RecordingCopy::read(image, 0);
    if (!copy) return;
    BinaryCache binaries(Binary::SymbolSource::own_file);
    AddressSpace space(image, binaries);
    StackCollector collector;
    Pool<Frame> places;
    queues_in(*copy, copy->calls.empty() ? std::vector<std::size_t>() : std::vector<std::size_t>{0},
              {0, space, collector, places, true});
}

}  // namespace

}  // namespace debugger_stop::testing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    using namespace debugger_stop::testing;
    constexpr std::array readers{read_expression, read_snapshot,        read_core,
                                 read_python,     read_flight_recorder, read_mpi_recorder};
    [[maybe_unused]] static const bool prepared = (debugger_stop::slurm::initialize(), true);
    if (size > 0)
        attempt(
            [&] { readers.at(static_cast<unsigned char>(data[0]) % readers.size())({data + 1, size - 1}); });
    return 0;
}
