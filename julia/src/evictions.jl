# All dictionaries share one limit, so a store into one may evict from any. `cachectl trim` and the soft
# limit evict while none is in use, and a task of our own then drops the values.

const dictionaries = WeakRef[]
const registry_lock = ReentrantLock()
const wakeup = Ref{Base.AsyncCondition}()
const is_exiting = Ref(false)

"Of the values that have been dropped since the last collection. Julia cannot see most of them."
const uncollected_bytes = Threads.Atomic{Int}(0)

function __init__()
    global libjitkeep = find_library()
end

function register(dict::BoundedDict)
    @lock registry_lock begin
        if !isassigned(wakeup)
            wakeup[] = Base.AsyncCondition(_ -> errormonitor(@async drop_evicted()))
            atexit(stop)
        end
        open!(dict.tracker, dict.name, wakeup[])
        push!(filter!(known -> !isnothing(known.value), dictionaries), WeakRef(dict))
    end
end

live_dictionaries() = @lock registry_lock filter(!isnothing, Any[d.value for d in dictionaries])

"Julia closes its event loop at exit, and jitkeep must not wake that afterwards."
function stop()
    is_exiting[] = true
    foreach(dict -> (@lock dict.lock close(dict.tracker)), live_dictionaries())
end

function wake()
    isassigned(wakeup) && !is_exiting[] && ccall(:uv_async_send, Cint, (Ptr{Cvoid},), wakeup[].handle)
end

function drop_evicted()
    is_precompiling() && return
    # A key's `hash` may be newer than this task.
    foreach(dict -> Base.invokelatest(with_entries, Returns(nothing), dict), live_dictionaries())
    # Cached values are old, so it takes a full collection to find them.
    if uncollected_bytes[] > most_uncollected() && Threads.atomic_xchg!(uncollected_bytes, 0) > 0
        GC.gc()
    end
    start_finalizers()
end

const LEAST_UNCOLLECTED = 32 << 20  # A collection takes a tenth of a second or more.

function most_uncollected()
    uncollected_bytes[] <= LEAST_UNCOLLECTED && return LEAST_UNCOLLECTED
    max(LEAST_UNCOLLECTED, statistic(:memory_bytes) ÷ 4)
end
