# Benchmarks print figures and judge nothing. Both targets need root.
BENCH := PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests $(PYTHON)

.PHONY: bench bench-lab
bench: all
	@for script in tests/bench/bench_*.py; do echo "== $$script"; $(BENCH) $$script || exit; done

bench-lab:
	$(BENCH) tests/bench/lab_scan.py
	$(BENCH) tests/bench/lab_renewal.py
	$(BENCH) tests/bench/lab_failover.py
	$(BENCH) tests/bench/lab_outage.py
