#include "debugger_stop/inspect/runtimes/open_mpi.hpp"

#include <algorithm>
#include <set>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// A request's req_complete is 0, or this, or points to what a call of the MPI_Waitall family sleeps on.
constexpr Address request_completed = 1;

class RequestReader {
public:
    explicit RequestReader(const QueueTarget& target) : target_(target) {}

    void add_communicator(const mqd::Communicator& communicator) {
        const Address table = read(array_items_, target_.symbols.address_of("ompi_mpi_communicators"));
        const Address address = word_at(table + communicator.unique_id * sizeof(Address));
        numbers_[address] = queues().communicators.size();
        queues().communicators.push_back({communicator.unique_id,
                                          std::string(text_in(communicator.name)),
                                          {},
                                          world_rank(read(peers_, address), 0)});
    }

    /// The library's first remark is "Receive: 0x...", with the request's address.
    void add_operation(const mqd::PendingOperation& operation) {
        const std::string_view remark = text_in(operation.extra_text[0]);
        const auto request = parse_number<Address>(remark.substr(remark.rfind('x') + 1), 16);
        if (request) add_request(*request, operation.desired_length);
    }

    /// A call that waits for several requests marks them. One that waits for a single request does not, but
    /// has its address at hand: if optimised in a register, and otherwise perhaps among stale ones.
    void mark_awaited(const CallContext& context) {
        for (const Address address : addresses_in(context)) {
            if (is_request(address)) mark_at_hand(address);
            for (Address item = address; is_request(word_at(item)); item += sizeof(Address)) {
                if (read(complete_, word_at(item)) > request_completed) mark_at_hand(word_at(item));
            }
        }
        for (const Address address : context.kept) {
            if (const auto request = requests_.find(address);
                request != requests_.end() && read(complete_, address) != request_completed)
                request->second.operation.awaited = Operation::Awaited::yes;
        }
        if (awaits_collective_) mark_collectives();
    }

    Queues& queues() { return reading_.queues; }

    QueueReading finish() {
        std::vector<const Request*> in_order;
        std::uint64_t serial = 0;
        for (const auto& [address, request] : requests_) {
            in_order.push_back(&request);
            serial = (serial * 1'000'003 + address) * 1'000'003 + request.sequence * 2 +
                     request.operation.is_matched;
        }
        std::ranges::stable_sort(in_order, {}, [](const Request* request) {
            return std::tuple(request->operation.communicator, request->operation.queue, request->sequence);
        });
        for (const Request* request : in_order) queues().operations.push_back(request->operation);
        reading_.serial = serial;
        reading_.allows_threads =
            target_.memory.word_at(target_.symbols.address_of("ompi_mpi_thread_multiple"), 1) != 0;
        return std::move(reading_);
    }

private:
    struct Request {
        Operation operation;
        std::uint64_t sequence = 0;
    };

    std::uint64_t read(Field field, Address base) const { return field.number(target_.memory, base); }
    std::int32_t read_int(Field field, Address base) const {
        return static_cast<std::int32_t>(read(field, base));
    }
    Address word_at(Address address) const { return target_.memory.word_at(address).value_or(0); }

    void add_request(Address request, std::optional<std::uint64_t> bytes) {
        const Address communicator = read(communicator_, request);
        const bool is_done = read(complete_, request) == request_completed && read(delivered_, request) != 0;
        if (read(state_, request) != active_ || is_done || !numbers_.contains(communicator)) return;

        Operation operation{read(kind_, request) == send_ ? Queue::send : Queue::receive,
                            static_cast<std::uint32_t>(numbers_.at(communicator)), read_int(peer_, request),
                            read_int(tag_, request), bytes};
        operation.is_matched =
            operation.queue == Queue::receive && read_int(matched_tag_, request) != Operation::any;
        if (operation.is_matched) {
            operation.peer = read_int(matched_peer_, request);
            operation.tag = read_int(matched_tag_, request);
        }
        if (operation.tag < Operation::any) operation.kind = Operation::Kind::part_of_collective;
        if (operation.queue == Queue::receive && read(kind_, request) != receive_)
            operation.kind = Operation::Kind::probe;
        if (read(complete_, request) > request_completed) operation.awaited = Operation::Awaited::yes;

        const Address group = read(peers_, communicator);
        if (operation.peer != Operation::any) {
            operation.peer = world_rank(group, operation.peer);
        } else if (with_wildcards_.insert(communicator).second) {
            queues().communicators[operation.communicator].senders =
                reading_.rank_sets.add(PackedRankSet::of(world_ranks(group)));
        }
        requests_.try_emplace(request, Request{operation, read(sequence_, request)});
    }

    /// A member that has not been talked to is not a pointer but its name, packed as ompi/proc/proc.h says.
    std::int32_t world_rank(Address group, std::int32_t index) const {
        const Address member = word_at(read(members_, group) + index * sizeof(Address));
        const bool is_packed = (member & 1) != 0;
        const std::uint64_t job =
            is_packed ? (member & 0xffff0000) | (member & 0xffff) >> 1 : read(job_, member);
        const auto rank = static_cast<std::int32_t>(is_packed ? member >> 32 : read(rank_, member));
        return member != 0 && rank >= 0 && job == own_job_ ? rank : Operation::unknown_peer;
    }

    RankSet world_ranks(Address group) const {
        std::vector<RankSet::Range> ranks;
        for (std::int32_t index = 0; index < read_int(member_count_, group); ++index) {
            const std::int32_t rank = world_rank(group, index);
            if (rank == Operation::unknown_peer) return {};
            ranks.push_back({static_cast<Rank>(rank), static_cast<Rank>(rank)});
        }
        return RankSet(std::move(ranks));
    }

    /// A probe's request lies in the stack itself.
    std::set<Address> addresses_in(const CallContext& context) const {
        constexpr Address deepest = 64 << 10;
        std::set<Address> addresses;
        for (const auto& value : context.registers.values) addresses.insert(value.value_or(0));
        const Address end = std::min(context.stack_end, context.stack_begin + deepest);
        for (Address slot = context.stack_begin; slot < end; slot += sizeof(Address))
            addresses.insert({slot, word_at(slot)});
        return addresses;
    }

    bool is_request(Address address) const {
        constexpr int deepest_derivation = 8;
        Address type = address != 0 && address % sizeof(Address) == 0 ? read(class_, address) : 0;
        for (int depth = 0; type != 0 && type != request_class_ && depth < deepest_derivation; ++depth)
            type = read(parent_class_, type);
        return type == request_class_;
    }

    static void mark(Operation& operation) {
        operation.awaited = std::max(operation.awaited, Operation::Awaited::perhaps);
    }

    /// Nothing ties a non-blocking collective to its messages, so any of them may be its own.
    void mark_collectives() {
        bool found = false;
        for (auto& [address, request] : requests_) {
            if (request.operation.kind != Operation::Kind::part_of_collective) continue;
            mark(request.operation);
            found = true;
        }
        reading_.awaits_more |= !found;
    }

    void mark_at_hand(Address request) {
        if (read(state_, request) != active_ || read(complete_, request) == request_completed) return;
        const std::uint64_t type = read(type_, request);
        if (type == point_to_point_) {
            if (read(kind_, request) == probe_ || read(kind_, request) == matched_probe_)
                add_request(request, std::nullopt);
            if (requests_.contains(request)) mark(requests_.at(request).operation);
        } else if (type == collective_ || type == making_communicator_) {
            awaits_collective_ = true;
        } else {
            reading_.awaits_more = true;
        }
    }

    const QueueTarget& target_;
    const CTypes& types_ = target_.types;

    const Field class_ = types_.field("opal_object_t", "obj_class");
    const Field parent_class_ = types_.field("opal_class_t", "cls_parent");
    const Field array_items_ = types_.field("opal_pointer_array_t", "addr");
    const Field type_ = types_.field("ompi_request_t", "req_type");
    const Field state_ = types_.field("ompi_request_t", "req_state");
    const Field complete_ = types_.field("ompi_request_t", "req_complete");
    const Field matched_peer_ = types_.field("ompi_request_t", "req_status.MPI_SOURCE");
    const Field matched_tag_ = types_.field("ompi_request_t", "req_status.MPI_TAG");
    const Field kind_ = types_.field("mca_pml_base_request_t", "req_type");
    const Field delivered_ = types_.field("mca_pml_base_request_t", "req_pml_complete");
    const Field communicator_ = types_.field("mca_pml_base_request_t", "req_comm");
    const Field peer_ = types_.field("mca_pml_base_request_t", "req_peer");
    const Field tag_ = types_.field("mca_pml_base_request_t", "req_tag");
    const Field sequence_ = types_.field("mca_pml_base_request_t", "req_sequence");
    const Field peers_ = types_.field("ompi_communicator_t", "c_remote_group");
    const Field members_ = types_.field("ompi_group_t", "grp_proc_pointers");
    const Field member_count_ = types_.field("ompi_group_t", "grp_proc_count");
    const Field job_ = types_.field("ompi_proc_t", "super.proc_name.jobid");
    const Field rank_ = types_.field("ompi_proc_t", "super.proc_name.vpid");

    const std::uint64_t active_ = types_.constant("OMPI_REQUEST_ACTIVE");
    const std::uint64_t point_to_point_ = types_.constant("OMPI_REQUEST_PML");
    const std::uint64_t collective_ = types_.constant("OMPI_REQUEST_COLL");
    const std::uint64_t making_communicator_ = types_.constant("OMPI_REQUEST_COMM");
    const std::uint64_t send_ = types_.constant("MCA_PML_REQUEST_SEND");
    const std::uint64_t receive_ = types_.constant("MCA_PML_REQUEST_RECV");
    const std::uint64_t probe_ = types_.constant("MCA_PML_REQUEST_PROBE");
    const std::uint64_t matched_probe_ = types_.constant("MCA_PML_REQUEST_MPROBE");

    const Address request_class_ = target_.symbols.address_of("ompi_request_t_class");
    const std::uint64_t own_job_ = read(job_, word_at(target_.symbols.address_of("ompi_proc_local_proc")));

    std::map<Address, std::size_t> numbers_;  ///< Of the communicators.
    std::map<Address, Request> requests_;
    std::set<Address> with_wildcards_;
    bool awaits_collective_ = false;
    QueueReading reading_;
};

/// With any other layer the library answers all the same: with empty queues for ucx, and garbage for cm.
void require_ob1(const QueueTarget& target) {
    const std::string layer =
        target.types.field("mca_base_component_t", "mca_component_name")
            .text(target.memory, target.symbols.address_of("mca_pml_base_selected_component"));
    if (layer != "ob1")
        throw Error("Open MPI shows them only with pml ob1, not {}; run with OMPI_MCA_pml=ob1", layer);
}

}  // namespace

bool OpenMpi::is_in(const MpiSymbols& symbols) { return symbols.find("ompi_mpi_communicators").has_value(); }

bool OpenMpi::is_wait_loop(std::string_view function) const {
    return is_one_of(function, "opal_progress sched_yield ompi_sync_wait_mt sync_wait_mt");
}

void OpenMpi::prepare(AddressSpace& space) {
    // This is all zeros until MPI_Init has chosen a layer. Until then nothing tells whether types fit.
    const Address layer = MpiSymbols(space).address_of("mca_pml_base_selected_component");
    if (MemoryCopy(space.image()).word_at(layer).value_or(0) == 0)
        throw Error("it has not got through MPI_Init");
    QueueLibraryMpi::prepare(space);
}

CTypes OpenMpi::load_types(const MpiSymbols& symbols, const std::string& library) {
    if (CTypes own = QueueLibraryMpi::load_types(symbols, library); own.find("ompi_request_t") != nullptr)
        return own;
    compiled_types_ = compile_open_mpi_types(symbols, library, 3 * timeout());
    return CTypes(*compiled_types_);
}

QueueReading OpenMpi::walk(const std::string& library, const QueueTarget& library_target,
                           const CallContext& call) const {
    QueueTarget target = library_target;
    require_ob1(target);
    // With a tag that is never negative it lists the messages of collectives too. With the low bits of a
    // pointer for flags it takes no group for dense, and translates no ranks.
    target.substitute_members = {{"req_tag", "req_type"}, {"grp_flags", "super"}};
    RequestReader reader(target);
    walk_queues(library, target,
                {[&](const mqd::Communicator& communicator) { reader.add_communicator(communicator); },
                 [&](Queue, const mqd::PendingOperation& operation) { reader.add_operation(operation); },
                 [&](Queue queue, const std::string& reason) { reader.queues().obstacle(queue) = reason; }});
    reader.mark_awaited(call);
    return reader.finish();
}

}  // namespace debugger_stop
