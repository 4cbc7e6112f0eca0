; What the editor's files share.
;
; The "brush" is the tile that painting puts down. "Pen" has two uses: in MODE_PEN the cursor paints
; as it moves, and the pen_* routines of theme.asm write text at a position on the screen.
%ifndef EDITOR_INC
%define EDITOR_INC
%include "raycaster/input.inc"
%include "raycaster/levels/level.inc"

; commands.asm, typing.asm and mouse.asm
public editor_mode, editor_notice, editor_fault, finish, follow_tool, move_cursor
public typed_name, typed_text, trim_typed_text, begin_title, switch_field, end_typing
public rub_out, type_character
public editor_mouse, mouse_is_down, end_stroke
; paint.asm and history.asm
public editor_cursor, editor_anchor, editor_brush, paint_at_cursor, paint_fill, paint_room
public shift_map, history_now, history_current, history_commit, history_keep, history_revert
public history_move, level_matches
; storage.asm
public editor_save, editor_restore, forget_restoring, editor_has_changes
public ask_for_name, save_if_name_is_free, save_under_typed_name
; screen.asm, panel.asm and theme.asm
public editor_stale, view_across, view_down, scroll_margin, draw_panel, brush_under
public theme_set_palette, pen_column, pen_row, pen_style
public pen_move, pen_glyph, pen_write, pen_number, pen_clear_row, pen_tile

; What keys do at the moment. In the first three they move the cursor.
MODE_PLAIN          equ 0
MODE_PEN            equ 1                   ; the cursor leaves a trail
MODE_ROOM           equ 2                   ; the cursor drags a rectangle's corner
MODE_TITLE          equ 3
MODE_AUTHOR         equ 4
MODE_NAME           equ 5                   ; of the file, for "save as"
MODE_ASK_REPLACE    equ 6
MODE_ASK_QUIT       equ 7
MODE_ASK_RESTORE    equ 8
MODE_COUNT          equ 9

; In a string that the editor shows, these bytes choose the colours of what follows.
; Users' text never holds them.
AS_TEXT             equ 1
AS_KEY              equ 2
AS_DIM              equ 3
AS_BAR              equ 4
AS_BAR_BOLD         equ 5
AS_GOOD             equ 6
AS_WARNING          equ 7
AS_BAD              equ 8
AS_CURSOR           equ 9
AS_TILE             equ 10                  ; plus a tile: that tile's own colours
STYLE_COUNT         equ AS_TILE + TILE_COUNT

; A key and what it does, in such a string.
%define KEY(key, meaning) AS_KEY, key, AS_TEXT, " ", meaning

FOOTER_ROWS         equ 3
PANEL_COLUMNS       equ 31                  ; with the scroll bar
LEAST_PANEL_SCREEN  equ 60                  ; a screen with fewer columns has no panel
SCROLL_MARGIN       equ 2                   ; cells kept in sight beyond the cursor

; Which part of the map is on the screen, along one axis.
struc Axis
    .first:         resd 1                  ; the first cell shown
    .count:         resd 1                  ; how many are shown
    .origin:        resd 1                  ; the screen's column or row of the first
endstruc

; Pictures besides the tiles', for a screen with no colour.
PICTURE_CURSOR      equ TILE_COUNT
PICTURE_FAULT       equ TILE_COUNT + 1
PICTURE_COUNT       equ TILE_COUNT + 2

; Compared as signed numbers, only UTF-8's continuation bytes (0x80 to 0xBF) are less than this.
UTF8_LEAD           equ 0xC0 - 256

%endif
