import benchmarks
from benchmarks.harness import main

if __name__ == "__main__":
    main(benchmarks, "bench_")
