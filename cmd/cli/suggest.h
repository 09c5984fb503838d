/* What someone meant by a command or an option that does not exist. */
#pragma once

/* pnr_nearer(), but it also knows the words that other programs have for the same thing. */
const char *cli_nearer(const char *typed, const char *best, const char *candidate);
