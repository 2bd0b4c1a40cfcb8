# A task may still be using a value that has been evicted, and only the collector can tell. Its own
# finalisers may neither wait nor take locks, so they only queue the value for the user's.

mutable struct Unreachable
    const value::Any
    const finalize::Any
    next::Union{Unreachable,Nothing}
end

mutable struct UnreachableStack
    @atomic top::Union{Unreachable,Nothing}
end

const unreachable = UnreachableStack(nothing)

# By address, so that a value which is stored twice is finalised once.
const watched = Set{UInt}()
const watched_lock = ReentrantLock()

address_of(value) = UInt(pointer_from_objref(value))

function finalize_when_unreachable(finalize, value)
    ismutable(value) || throw(ArgumentError(
        "a $(typeof(value)) can be copied, so nothing tells when it is out of use; " *
        "give a dictionary with a finalizer mutable values, such as Ref(pointer)"))
    @lock watched_lock begin
        address_of(value) in watched && return
        push!(watched, address_of(value))
    end
    finalizer(value) do unused
        node = Unreachable(unused, finalize, @atomic unreachable.top)
        while !(@atomicreplace unreachable.top node.next => node).success
            node.next = @atomic unreachable.top
        end
        wake()
    end
end

const LONGEST_WAIT_NS = 10^8

"Not in this task, which may hold a lock that a finaliser takes. So it waits for them only briefly."
function start_finalizers()
    isnothing(@atomic unreachable.top) && return
    task, deadline = Task(run_finalizers), time_ns() + LONGEST_WAIT_NS
    yield(task)
    while !istaskdone(task) && time_ns() < deadline
        yield()
    end
end

function run_finalizers()
    node = @atomicswap unreachable.top = nothing
    while !isnothing(node)
        @lock watched_lock delete!(watched, address_of(node.value))
        try
            Base.invokelatest(node.finalize, node.value)
        catch error
            @error "the finalizer of a BoundedDict failed" exception = (error, catch_backtrace())
        end
        node = node.next
    end
end
