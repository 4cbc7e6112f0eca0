; A world's file. docs/voxel.md describes the format for other programs.
%ifndef STORAGE_INC
%define STORAGE_INC

%include "voxel/voxel.inc"

; format.asm
public world_encode, world_decode

%define WORLD_MAGIC "VOXELWLD"
WORLD_VERSION       equ 1

; The runs of blocks follow this.
struc WorldFile
    .magic:         resb 8
    .version:       resd 1
    .checksum:      resd 1                  ; CRC-32 of all that follows it
    .eye:           resb Vector_size        ; these six are as in Game
    .yaw:           resd 1
    .pitch:         resd 1
    .seed:          resd 1
    .block:         resb 1
    .flying:        resb 1
endstruc

; A run is a byte with its block in the high half. The low half is its length, 1 to 15,
; or 0 if the length follows as a word. No run takes more bytes than it has blocks.
RUN_BLOCK_SHIFT     equ 4
LONGEST_SHORT_RUN   equ 15
MAX_WORLD_BYTES     equ WorldFile_size + WORLD_BLOCKS

%endif
