// The debugger's side of the Message Queue Dumping Interface.

#include "debugger_stop/inspect/runtimes/queue_library.hpp"

#include <dlfcn.h>

#include <cstring>
#include <deque>
#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace mqd {

struct Type {
    const CType& definition;
    const QueueTarget& target;
};

/// Each process has an image of its own, because an image's symbols are addresses in that process.
struct Image {
    const QueueTarget& target;
    std::deque<Type> types;
    ImageInfo* info = nullptr;
};

struct Process {
    Image image;
    ProcessInfo* info = nullptr;
};

namespace {

int find_symbol(Image* image, const char* name, TargetAddress* address) {
    const auto symbol = image->target.symbols.find(name);
    if (symbol && address != nullptr) *address = symbol->address;  // Open MPI passes null.
    return symbol ? ok : no_information;
}

Type* find_type(Image* image, const char* name, Language /*language*/) {
    const CType* definition = image->target.types.find(name);
    return definition != nullptr ? &image->types.emplace_back(Type{*definition, image->target}) : nullptr;
}

int field_offset(Type* type, const char* name) {
    if (type == nullptr) return -1;
    const auto& substitutes = type->target.substitute_members;
    const auto field = type->definition.field(substitutes.contains(name) ? substitutes.at(name) : name);
    return field ? static_cast<int>(field->offset) : -1;
}

int fetch_data(Process* process, TargetAddress address, int size, void* buffer) {
    if (size < 0) return no_information;
    const auto bytes = process->image.target.memory.bytes_at(address, size);
    if (bytes) bytes->copy(static_cast<char*>(buffer), bytes->size());
    return bytes ? ok : no_information;
}

constexpr BasicCallbacks basic_callbacks{
    .malloc = [](std::size_t size) { return std::calloc(1, size); },
    .free = std::free,
    .dprints = [](const char*) {},
    .errorstring = [](int) { return "the debugger has no such information"; },
    .put_image_info = [](Image* image, ImageInfo* info) { image->info = info; },
    .get_image_info = [](Image* image) { return image->info; },
    .put_process_info = [](Process* process, ProcessInfo* info) { process->info = info; },
    .get_process_info = [](Process* process) { return process->info; },
};

constexpr ImageCallbacks image_callbacks{
    // Open MPI's structure has two more sizes, which it reads from the rank by itself.
    .get_type_sizes =
        [](Process*, TypeSizes* sizes) {
            *sizes = {sizeof(short), sizeof(int), sizeof(long), sizeof(long long), sizeof(void*)};
        },
    .find_function = [](Image* image, const char* name, Language,
                        TargetAddress* address) { return find_symbol(image, name, address); },
    .find_symbol = find_symbol,
    .find_type = find_type,
    .field_offset = field_offset,
    .size_of = [](Type* type) { return type != nullptr ? static_cast<int>(type->definition.size()) : 0; },
};

constexpr ProcessCallbacks process_callbacks{
    .get_global_rank = [](Process* process) { return static_cast<int>(process->image.target.rank); },
    .get_image = [](Process* process) { return &process->image; },
    .fetch_data = fetch_data,
    .target_to_host = [](Process*, const void* in, void* out, int size) { std::memcpy(out, in, size); },
};

Entries load(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) {
        const std::string_view cause = dlerror();
        throw Error("its MPI's queue library {} cannot be loaded: {}", in_quotes(file_name(path)),
                    cause.substr(cause.starts_with(path + ": ") ? path.size() + 2 : 0));
    }
    const auto bind = [&]<typename Function>(Function& entry, const char* name) {
        entry = reinterpret_cast<Function>(dlsym(library, name));
        if (entry == nullptr) throw Error("its MPI's queue library lacks {}", name);
    };
    Entries entries{};
    bind(entries.setup_basic_callbacks, "mqs_setup_basic_callbacks");
    bind(entries.version_compatibility, "mqs_version_compatibility");
    bind(entries.dll_taddr_width, "mqs_dll_taddr_width");
    bind(entries.dll_error_string, "mqs_dll_error_string");
    bind(entries.setup_image, "mqs_setup_image");
    bind(entries.image_has_queues, "mqs_image_has_queues");
    bind(entries.setup_process, "mqs_setup_process");
    bind(entries.process_has_queues, "mqs_process_has_queues");
    bind(entries.update_communicator_list, "mqs_update_communicator_list");
    bind(entries.setup_communicator_iterator, "mqs_setup_communicator_iterator");
    bind(entries.get_communicator, "mqs_get_communicator");
    bind(entries.next_communicator, "mqs_next_communicator");
    bind(entries.setup_operation_iterator, "mqs_setup_operation_iterator");
    bind(entries.next_operation, "mqs_next_operation");
    if (entries.version_compatibility() != compatibility ||
        entries.dll_taddr_width() != sizeof(TargetAddress))
        throw Error("its MPI's queue library is for another version of the interface, or another word size");
    return entries;
}

class Walk {
public:
    Walk(const std::string& library, const QueueTarget& target, const QueueVisitor& visitor)
        : library_(load(library)), process_{{target}}, visitor_(visitor) {}

    void run() {
        const char* message = nullptr;
        library_.setup_basic_callbacks(&basic_callbacks);
        require(library_.setup_image(&process_.image, &image_callbacks));
        require(library_.image_has_queues(&process_.image, &message));
        require(library_.setup_process(&process_, &process_callbacks));
        require(library_.process_has_queues(&process_, &message));
        require(library_.update_communicator_list(&process_));
        int result = library_.setup_communicator_iterator(&process_);
        if (result == end_of_list) throw Error("its MPI has no communicators yet, or none any more");
        for (; result == ok; result = library_.next_communicator(&process_)) {
            Communicator communicator{};
            require(library_.get_communicator(&process_, &communicator));
            check_numbering(communicator);
            visitor_.on_communicator(communicator);
            walk(Queue::send, pending_sends);
            walk(Queue::receive, pending_receives);
            walk(Queue::unexpected, unexpected_messages);
        }
        if (result != end_of_list) require(result);
    }

private:
    static constexpr std::size_t most_operations = 100'000;

    /// Peers are ranks of MPI_COMM_WORLD, and must not be taken for the step's if those are others.
    void check_numbering(const Communicator& communicator) const {
        if (text_in(communicator.name) == "MPI_COMM_WORLD" &&
            std::cmp_not_equal(communicator.local_rank, process_.image.target.rank))
            throw Error(
                "its rank in MPI is not its rank in the step; start it with srun and the right --mpi");
    }

    void walk(Queue queue, OperationClass operations) {
        int result = library_.setup_operation_iterator(&process_, operations);
        for (PendingOperation operation{};
             result == ok && (result = library_.next_operation(&process_, &operation)) == ok;
             operation = {}) {
            if (++operation_count_ > most_operations)
                throw Error("its MPI's queue library lists more than {} operations", most_operations);
            visitor_.on_operation(queue, operation);
        }
        if (result != end_of_list)
            visitor_.on_unavailable(
                queue, result == no_information ? "this MPI does not report them" : explain(result));
    }

    std::string explain(int result) const {
        const char* text = library_.dll_error_string(result);
        return "its MPI's queue library says: " + shortened(text != nullptr ? text : "", 200);
    }

    void require(int result) const {
        if (result != ok) throw Error("{}", explain(result));
    }

    Entries library_;
    Process process_;
    const QueueVisitor& visitor_;
    std::size_t operation_count_ = 0;
};

}  // namespace
}  // namespace mqd

void walk_queues(const std::string& library, const QueueTarget& target, const QueueVisitor& visitor) {
    mqd::Walk(library, target, visitor).run();
}

}  // namespace debugger_stop
