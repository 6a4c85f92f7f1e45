/* Where the firmware is loaded, from the linker script. */
#ifndef ARCH_X86_IMAGE_H
#define ARCH_X86_IMAGE_H

#include "lib/base.h"

extern const u8 image_start[], image_end[];

#endif
