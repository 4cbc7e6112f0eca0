; A level as it is drawn: a title, and a tile for each cell. docs/levels.md has the format.
%ifndef LEVEL_INC
%define LEVEL_INC
%include "raycaster/world.inc"

MAX_LEVEL_BYTES     equ 64 * 1024
MAX_TITLE_BYTES     equ 250
MAX_PATH_BYTES      equ 4000
MAX_LEVEL_LIGHTS    equ MAX_LIGHTS - 1      ; the muzzle flash takes one

TITLE_ROOM          equ MAX_TITLE_BYTES + 6 ; for one character too many, and a zero byte
LEVEL_TEXT_ROOM     equ TITLE_ROOM + 2 + MAP_SIDE * (MAP_SIDE + 1)
MESSAGE_ROOM        equ 2 * MAX_PATH_BYTES + 256 + LEVEL_TEXT_ROOM

struc Level
    .title:         resb TITLE_ROOM         ; UTF-8 with no control characters, then zeros
    .tiles:         resb MAP_CELLS          ; row-major: TILE_*
endstruc

; Tiles up to the door are the CELL_* values. The rest stand on floor.
TILE_BEFORE_SPRITES equ CELL_DOOR
TILE_BARREL         equ TILE_BEFORE_SPRITES + SPRITE_BARREL
TILE_PILLAR         equ TILE_BEFORE_SPRITES + SPRITE_PILLAR
TILE_KEY            equ TILE_BEFORE_SPRITES + SPRITE_KEY
TILE_ENEMY          equ TILE_BEFORE_SPRITES + SPRITE_ENEMY
TILE_WHITE_LIGHT    equ TILE_ENEMY + 1 + LIGHT_WHITE
TILE_RED_LIGHT      equ TILE_ENEMY + 1 + LIGHT_RED
TILE_START          equ TILE_RED_LIGHT + 1  ; plus the direction faced
TILE_BLANK          equ TILE_START + DIRECTIONS ; floor inside the rim, nothing outside
TILE_COUNT          equ TILE_BLANK + 1

; Sets of tiles, a bit for each.
WALL_TILES          equ 1 << CELL_STONE | 1 << CELL_BRICK | 1 << CELL_METAL | 1 << CELL_WOOD
OPEN_TILES          equ (1 << TILE_COUNT) - 1 - WALL_TILES
OBSTACLE_TILES      equ 1 << TILE_BARREL | 1 << TILE_PILLAR
GOAL_TILES          equ 1 << TILE_KEY | 1 << TILE_ENEMY
SPRITE_TILES        equ OBSTACLE_TILES | GOAL_TILES
LIGHT_TILES         equ 1 << TILE_WHITE_LIGHT | 1 << TILE_RED_LIGHT
START_TILES         equ ((1 << DIRECTIONS) - 1) << TILE_START

EAST                equ 0                   ; in quarter turns
SOUTH               equ 1
WEST                equ 2
NORTH               equ 3
DIRECTIONS          equ 4

NO_CELL             equ -1

%endif
