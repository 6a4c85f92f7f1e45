# The share of random faults in the simulator that the default suite catches.

.PHONY: mutants
mutants: export COMPILE = $(CC) $(HOST_FLAGS) -fPIC -fvisibility=hidden
mutants: export LINK = $(CC) -shared $(SIM_LIBS)
mutants: all
	tests/mutants/mutants.py $(call objects,host,$(SIM_SOURCES))
