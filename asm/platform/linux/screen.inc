; The types and constants of the code that draws on a terminal, and the words that it uses.
;
; The "ink" of a cell is its foreground colour and the "paper" its background. Together they are a
; "pen". A pen and a glyph are a "brush". A "run" is a stretch of cells in one row that are to be
; painted with the same brush.
%ifndef SCREEN_INC
%define SCREEN_INC
%include "colour.inc"
%include "platform.inc"

%define CSI `\e[`
NS_PER_MS           equ 1_000_000

; A row of cells is padded to a multiple of four, and by at least one.
MAX_PITCH           equ MAX_COLUMNS + 4
MAX_CELLS           equ MAX_PITCH * MAX_ROWS
CANVAS_BYTES        equ MAX_CELLS * 2 * 2 + 8       ; it is read four pixels at a time
NO_PIXEL            equ 0xFFFF                      ; equals no palette index

; All that one cell shows. It is passed as a quadword, whose low half is the pen.
struc Brush
    .paper:     resw 1              ; colour numbers
    .ink:       resw 1
    .glyph:     resd 1              ; UTF-8
endstruc

; In screen_cells, this marks a cell that text lies over, or the padding after a row. A brush of the
; canvas never has its top bit set. So the xor of a brush with a cell is above zero exactly when the
; cell must be sent.
COVERED             equ 1 << 63

%define UTF8_BLOCK(code) (0x96E2 | (0x80 | (code) & 0x3F) << 16)   ; U+2580 to U+25BF
UPPER_HALF          equ UTF8_BLOCK(0x2580)
LOWER_HALF          equ UTF8_BLOCK(0x2584)
FULL_BLOCK          equ UTF8_BLOCK(0x2588)
LIGHT_SHADE         equ UTF8_BLOCK(0x2591)
MEDIUM_SHADE        equ UTF8_BLOCK(0x2592)
DARK_SHADE          equ UTF8_BLOCK(0x2593)

; Colour numbers below 256 are xterm's. The rest are given out to RGB values as they come.
MAX_COLOURS         equ 16384
BRIGHT              equ 8           ; added to one of the first eight
; A flag in palette_colours, with 16 colours or none: this colour needs a shade glyph, and so
; cannot be half of a cell. The upper pixel's brush then fills the whole cell.
NEVER_HALF          equ 0x8000
; With no colour there are two papers, plain and reversed, and one ink.
PLAIN_PAPER         equ 0
PLAIN_INK           equ 1

; The parameters of the SGR sequence that selects a colour.
struc Spelling
    .text:      resb 24
    .length:    resq 1
endstruc

struc Colour
    .ink:       resb Spelling_size
    .paper:     resb Spelling_size
endstruc

; A position is row << ROW_SHIFT | column. There is room for two screens across, so the
; difference of two positions tells a move along a row from a move to the next.
ROW_SHIFT           equ 11
ROW_STEP            equ 1 << ROW_SHIFT
CURSOR_LOST         equ 1 << 31             ; in a position: where the cursor is, is not known

; The indices of move_texts, in which a cursor move is up to eight bytes. A move along the same row
; or to the next is indexed by the difference of two positions. Any other is CSI row ; column H, and
; is put together from an entry of ROW_MOVES and one of COLUMN_MOVES.
NEAR_MOVES          equ ROW_STEP + MAX_COLUMNS
ROW_MOVES           equ NEAR_MOVES
COLUMN_MOVES        equ ROW_MOVES + MAX_ROWS
MOVE_COUNT          equ COLUMN_MOVES + MAX_COLUMNS

; A run is known by its offset in `runs`. The first is not used, so that 0 can mean none.
struc Run
    .brush:     resq 1
    .start:     resd 1              ; position
    .end:       resd 1              ; where it leaves the cursor, maybe with CURSOR_LOST
    .next:      resd 1              ; the next run on its pen's list, or 0
endstruc

; The most that a cell can cost: a move, two RGB colours and a glyph.
MAX_CELL_BYTES      equ 14 + 36 + 4
OUTPUT_BYTES        equ MAX_COLUMNS * MAX_ROWS * MAX_CELL_BYTES + 4096

%endif
