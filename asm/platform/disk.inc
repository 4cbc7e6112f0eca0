; The format of a disk that keeps one document. A PC reaches it through ATA, and Linux as a file.
;
; Sector 0 begins with DISK_MARK and the format's digit. Nothing is ever written to a disk without
; them. From FIRST_SLOT there are four slots: a pair for the saved document, and a pair for
; rescued changes. A slot is a sector with a Record, then the sectors of the contents.
;
; A write goes to the older slot of its pair: first the contents, then, once they are on the disk,
; the Record. So wherever the power is cut, the newer slot is untouched, and the older one is
; either complete or fails its checksum.
%ifndef DISK_INC
%define DISK_INC
%include "platform/shared.inc"

%define DISK_MARK "BAREMETAL DISK "
DISK_FORMAT         equ '1'

SECTOR_BITS         equ 9
SECTOR_BYTES        equ 1 << SECTOR_BITS
; So that no two slots share a modern drive's 4 KB sector.
FIRST_SLOT          equ 8
SLOT_SECTORS        equ 80
SLOTS               equ 4
MAX_CONTENTS        equ (SLOT_SECTORS - 1) * SECTOR_BYTES

SAVED_PAIR          equ 0                   ; a pair is known by the number of its first slot
RESCUED_PAIR        equ 2

struc Record
                    resb SECTOR_BYTES - 12
    .checksum:      resd 1                  ; CRC-32 of the next two fields and the contents
    .sequence:      resd 1                  ; counts the writes to any slot, from 1; 0 if unused
    .length:        resd 1                  ; of the contents
endstruc

; Failures, beside those of platform_storage.inc. Two are Linux's EIO and EFBIG.
STORAGE_BAD_DISK    equ -5
STORAGE_TOO_LARGE   equ -27
STORAGE_DAMAGED     equ -5002
STORAGE_LATER_DISK  equ -5003

; disk.asm
public disk_has_mark, disk_open, disk_read_saved, disk_read_rescued, disk_save, disk_rescue

; What each platform provides for disk.asm
;   disk_read, disk_write   edi = first sector, esi = their count, not 0; rdx = buffer. A write
;                           returns once it is on the disk. out: eax = 0, or a failure
public disk_read, disk_write

%endif
