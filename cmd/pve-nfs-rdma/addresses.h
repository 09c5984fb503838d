/* A storage's addresses and its last move, as text. */
#pragma once

#include "base/json.h"

/* "ADDRESS on ADAPTER is STATE", until the end of the enclosing block. */
#define ADDRESS_TEXT(item) address_text(item, (char[256]){ 0 })
const char *address_text(json_object *item, char buffer[256]);
/* Prints the indented lines for the members that pnr_failover_describe() has set in @storage. */
void addresses_print(json_object *storage);
