/* Settings and reports are ASCII. This turns what editors and keyboards give into the nearest. */
#ifndef LIB_ASCII_H
#define LIB_ASCII_H

#include "lib/text.h"

#define ASCII_NONE 0x7f /* stands for a character that has no likeness */

/* Takes one character of UTF-8 off the front. A byte that begins none is taken for Latin-1. */
u32 utf8_take(struct span *text);

/* Letters lose their accents, dashes become '-', blanks ' ', and all curly quotes '\''. */
char ascii_likeness(u32 character);

bool is_curly_double_quote(u32 character);

#endif
