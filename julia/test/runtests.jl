# Run with several threads, and with cachectl on PATH.

ENV["JITKEEP_DIR"] = mktempdir()
ENV["JITKEEP_LOG"] = "error"

using Jitkeep
using Test

mutable struct Plan
    const key::Int
    @atomic times_finalized::Int
end

Plan(key) = Plan(key, 0)

"Counts the values of one dictionary. A second finalisation of one spoils the count."
struct Destroy
    count::Threads.Atomic{Int}
end

function (destroy::Destroy)(plan)
    yield()  # Which the collector's own finalisers may not.
    Threads.atomic_add!(destroy.count, (@atomic plan.times_finalized += 1) == 1 ? 1 : -10^6)
end

plans(name="plans") =
    BoundedDict{Int,Plan}(name; size=_ -> 10^7, finalizer=Destroy(Threads.Atomic{Int}(0)))

finalized(dict) = dict.finalizer.count[]

@noinline fill_with!(dict, keys) = foreach(key -> get!(() -> Plan(key), dict, key), keys)

eventually(condition) = timedwait(() -> (GC.gc(); condition()), 60) == :ok

julia(words...) = `$(Base.julia_cmd()) --startup-file=no --project=$(pkgdir(Jitkeep)) $words`

function with_fresh_cache(test, name)
    Jitkeep.configure(memory_limit=0)
    Jitkeep.configure(memory_limit="200MB", policy="lru")
    @testset "$name" test()
end

with_fresh_cache("it is a dictionary") do
    dict = BoundedDict{Tuple{Int,Int},Float64}("numbers")
    dict[1, 2] = 3
    @test get!(dict, (0x4, 5), 6) === 6.0
    @test dict == Dict((1, 2) => 3, (4, 5) => 6) == copy(dict)
    @test sort(collect(keys(dict))) == [(1, 2), (4, 5)] && sum(values(dict)) == 9
    @test (haskey(dict, (1, 2)), get(dict, (0, 0), nothing), length(dict)) == (true, nothing, 2)
    @test_throws KeyError dict[0, 0]
    @test_throws KeyError pop!(dict, (0, 0))
    @test occursin("(1, 2) => 3.0", sprint(show, MIME("text/plain"), dict))
    dict[1, 2] = 4
    @test pop!(dict, (1, 2)) == 4 && Jitkeep.statistic(:entries) == 1
    @test isempty(deepcopy(dict)) && deepcopy(dict).tracker.handle != dict.tracker.handle
    dict[7, 8] = 9
    @test getkey(dict, (7.0, 8.0), nothing) === (7, 8) && pop!(dict) isa Pair
    @test isempty(empty!(dict)) && Jitkeep.statistic(:entries) == 0
end

struct Colliding
    n::Int
end
Base.hash(::Colliding, seed::UInt) = seed

with_fresh_cache("keys with one hash get their own values") do
    dict = BoundedDict{Colliding,Int}("colliding")
    @test [get!(() -> n, dict, Colliding(n)) for n in (1, 2, 1, 3)] == [1, 2, 1, 3]
end

with_fresh_cache("dictionaries share the limit, and keep what is used") do
    first, second = plans("first"), plans("second")
    fill_with!(first, 1:15)
    for key in 1:100
        fill_with!(second, key)
        fill_with!(first, 7)
    end
    @test collect(keys(first)) == [7] && 15 <= length(second) <= 19
    @test Jitkeep.statistic(:memory_bytes) <= 200_000_000
    # It collects by itself, as Julia cannot see what the values keep.
    @test timedwait(() -> finalized(second) >= 100 - 19 - 6, 60) == :ok
end

with_fresh_cache("a value is finalised once, and not while it is in use") do
    dict = plans()
    (@noinline function ()
        held = get!(() -> Plan(0), dict, 0)
        dict[-1] = held
        fill_with!(dict, 1:100)
        GC.gc()
        @test !haskey(dict, 0) && (@atomic held.times_finalized) == 0
    end)()
    empty!(dict)
    @test eventually(() -> finalized(dict) == 101)
end

with_fresh_cache("tasks wait for one builder, and take over if it fails") do
    dict, calls = plans(), Threads.Atomic{Int}(0)
    function build()
        sleep(0.05)
        Threads.atomic_add!(calls, 1) == 0 ? error("the first fails") : Plan(1)
    end
    tasks = [Threads.@spawn try get!(build, dict, 1) catch end for _ in 1:16]
    results = filter(!isnothing, fetch.(tasks))
    @test calls[] == 2 && length(results) == 15 && all(plan -> plan === results[1], results)
    @test_throws "the very key" get!(() -> get!(() -> Plan(2), dict, 2), dict, 2)
end

with_fresh_cache("threads never get a finalised value") do
    dict = plans()
    tasks = map(1:8) do seed
        Threads.@spawn all(1:40) do step
            key = (seed * step * 7919) % 40
            plan = get!(() -> (yield(); Plan(key)), dict, key)
            yield()
            plan.key == key && (@atomic plan.times_finalized) == 0
        end
    end
    @test all(fetch, tasks) && finalized(dict) > 0
end

with_fresh_cache("cachectl explains it, and trims an idle process") do
    dict = plans("seen from outside")
    fill_with!(dict, 1:3)
    @test occursin("seen from outside: 3 variants", read(`cachectl explain --pid $(getpid())`, String))
    @test occursin("seen from outside", Jitkeep.explain())
    run(pipeline(`cachectl trim --pid $(getpid())`; stdout=devnull))
    @test eventually(() -> finalized(dict) == 3)
    @test isempty(dict)
end

with_fresh_cache("a finaliser may take a lock that a builder's caller holds") do
    gate, count = Base.Semaphore(1), Threads.Atomic{Int}(0)
    dict = BoundedDict{Int,Plan}("gated"; size=_ -> 10^8,
        finalizer=_ -> Base.acquire(() -> Threads.atomic_add!(count, 1), gate))
    foreach(key -> Base.acquire(() -> fill_with!(dict, key), gate), 1:5)
    @test eventually(() -> count[] >= 4)
end

struct Late
    lengths::Vector{Int}
end

Base.hash(key::Late, seed::UInt) = hash(key.lengths, seed)
Base.:(==)(a::Late, b::Late) = a.lengths == b.lengths

with_fresh_cache("a trim drops keys whose methods are newer than the package's task") do
    dict = BoundedDict{Late,Int}("late")
    dict[Late([1])] = 1
    run(pipeline(`cachectl trim --pid $(getpid())`, devnull))
    @test eventually(() -> isempty(dict.entries))
end

with_fresh_cache("it names what is wrong") do
    @test_throws "Ref(pointer)" BoundedDict("raw"; finalizer=identity)[1] = C_NULL
    @test_throws "gave -1" BoundedDict("sized"; size=_ -> -1)[1] = 1
    @test_throws "JITKEEP_MEMORY_LIMIT" Jitkeep.configure(memory_limit="lots")
end

@testset "a package may have one as a constant" begin
    folder = mktempdir()
    write(joinpath(folder, "HasPlans.jl"), """
        module HasPlans
        using Jitkeep
        const plans = BoundedDict{Int,Int}("constant")
        plan(n) = get!(() -> 2n, plans, n)
        plan(1)
        end""")
    code = "push!(LOAD_PATH, ARGS[1]); using HasPlans, Jitkeep; " *
           "print(HasPlans.plan(2), length(HasPlans.plans), Jitkeep.statistic(:entries))"
    @test read(julia("-e", code, folder), String) == "411"
end

@testset "the example stays flat" begin
    example = joinpath(pkgdir(Jitkeep), "examples", "fftw_plans.jl")
    function growth(words...)
        output = read(addenv(julia(example, "3200", words...), "JITKEEP_MEMORY_LIMIT" => "8MiB"), String)
        resident = [parse(Int, found[1]) for found in eachmatch(r"(\d+) MiB", output)]
        resident[end] - resident[2]
    end
    @test growth() < growth("plain") / 3
end
