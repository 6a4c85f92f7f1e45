/* Runs a loop of two instructions, one of them a branch, as often as its argument says. */
#include <stdlib.h>

int main(int argc, char **argv)
{
	unsigned long left = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;

	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(left));
	return 0;
}
