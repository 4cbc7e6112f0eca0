; A level as its file draws it, and the interface of levels/. docs/levels.md has the format.
;
; A "tile" is what one character of the map stands for. init_game turns the tiles into the world's
; cells, sprites and lights.
%ifndef LEVEL_INC
%define LEVEL_INC
%include "raycaster/world.inc"

; tiles.asm: the current level
public level, level_comments, level_clear, level_copy_to, tile_characters, tile_names
public tile_of_character, find_tile, neighbour, direction_steps
; lines.asm, parse.asm and format.asm: its text
public line_number, line_start, line_ink, line_end, line_next, scan_line, next_line
public skip_word, append_rest_of_line
public level_parse, map_row_lines, parse_heading, format_version, comment_start
public level_format, level_name
; flood.asm and check.asm: what is wrong with it
public flood, flood_inside, flooded, flood_order, flood_count
public level_check, level_check_goal, cannot_be_won
; playlist.asm: which level is next
public level_number, level_count, last_level_flag, own_level_flag, level_fetch, next_level
public file_levels, file_count
; arguments.asm: the command line and files
public game_arguments, file_paths, level_path, level_text, level_load, level_take_text
public level_refuse, reason_append, message

MAX_LEVEL_BYTES     equ 64 * 1024
MAX_COMMENT_BYTES   equ 32 * 1024           ; so that a saved level is never too large to open
MAX_TITLE_BYTES     equ 250                 ; the limit for the author's name too
MAX_LEVEL_LIGHTS    equ MAX_LIGHTS - 1      ; the gun's flash takes one
MAX_FILES           equ 100                 ; on the command line

TITLE_ROOM          equ MAX_TITLE_BYTES + 6 ; for one character too many, and a zero byte
LEVEL_TEXT_ROOM     equ MAX_LEVEL_BYTES
MESSAGE_ROOM        equ RESCUE_MESSAGE_BYTES + LEVEL_TEXT_ROOM

struc Level
    .title:         resb TITLE_ROOM         ; UTF-8 with no control characters, then zeros
    .author:        resb TITLE_ROOM
    .rows_moved:    resd 1                  ; how far down the editor has moved the map
                    resd 1                  ; it is copied in quadwords
    .tiles:         resb MAP_CELLS          ; row-major: TILE_*
endstruc

; level_comments holds the comments in order: each a byte for its place, then a string that
; begins with the semicolon. A zero byte ends them. The place is 2 * row plus one of these.
COMMENT_ABOVE       equ 1                   ; on a line of its own
COMMENT_BESIDE      equ 2

; Tiles up to the secret wall are the CELL_* values. The rest stand on floor.
TILE_BARREL         equ CELL_SECRET + 1
TILE_PILLAR         equ TILE_BARREL + 1
TILE_KEY            equ TILE_PILLAR + 1     ; plus LOCK_*
TILE_ENEMY          equ TILE_KEY + LOCKS    ; plus BREED_*
TILE_SUPPLY         equ TILE_ENEMY + BREEDS ; plus SUPPLY_*
TILE_LIGHT          equ TILE_SUPPLY + SUPPLIES  ; plus LIGHT_WHITE or LIGHT_RED
TILE_START          equ TILE_LIGHT + 2      ; plus the direction faced
TILE_BLANK          equ TILE_START + DIRECTIONS ; a space: floor inside the outer wall
TILE_COUNT          equ TILE_BLANK + 1

; A set of tiles is a dword with a bit for each tile.
%define TILES(first, count) (((1 << (count)) - 1) << (first))
MATERIAL_TILES      equ TILES(CELL_STONE, CELL_WOOD)
WALL_TILES          equ MATERIAL_TILES | 1 << CELL_EXIT
OPEN_TILES          equ TILES(0, TILE_COUNT) - WALL_TILES
LOCK_TILES          equ TILES(CELL_LOCKED, LOCKS)
OBSTACLE_TILES      equ TILES(TILE_BARREL, 2)
KEY_TILES           equ TILES(TILE_KEY, LOCKS)
ENEMY_TILES         equ TILES(TILE_ENEMY, BREEDS)
SPRITE_TILES        equ TILES(TILE_BARREL, TILE_LIGHT - TILE_BARREL)
LIGHT_TILES         equ TILES(TILE_LIGHT, 2)
START_TILES         equ TILES(TILE_START, DIRECTIONS)
FORMAT_2_TILES      equ LOCK_TILES | TILES(CELL_EXIT, 2) | TILES(TILE_KEY + 1, LOCKS - 1) \
                        | TILES(TILE_ENEMY + 1, BREEDS - 1 + SUPPLIES)

EAST                equ 0                   ; directions are quarter turns, clockwise
SOUTH               equ 1
WEST                equ 2
NORTH               equ 3
DIRECTIONS          equ 4

NO_CELL             equ -1

%endif
