/* The micro:bit's memory, which every other machine has as well, though perhaps at an offset.
   A program that sets RAM_BYTES higher runs only on those others. */
MEMORY {
  FLASH : ORIGIN = DEFINED(OFFSET) ? OFFSET : 0, LENGTH = 256K
  RAM : ORIGIN = 0x20000000 + ORIGIN(FLASH), LENGTH = DEFINED(RAM_BYTES) ? RAM_BYTES : 16K
}

/* Weights in RAM. Sections inserted behind `.data` are copied from flash at start-up with it. */
SECTIONS {
  .ram_weights : ALIGN(8) {
    __ram_weights_start = .;
    *(.ram_weights .ram_weights.*);
    . = ALIGN(4);
    __ram_weights_end = .;
  } > RAM AT > FLASH
} INSERT AFTER .data;
