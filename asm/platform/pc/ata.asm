; A driver for an ATA (IDE) drive on one of the two legacy channels. It polls, moves data through a
; port (PIO), and uses 28-bit sector numbers (LBA).
%include "platform/pc/pc.inc"
%include "platform/disk.inc"

; A channel's ports, as offsets from its first.
DATA                equ 0
SECTOR_COUNT        equ 2                   ; the three bytes of the address follow
DRIVE               equ 6
COMMAND             equ 7
STATUS              equ 7

FAILED              equ 1 << 0 | 1 << 5     ; in the status: an error, or a fault of the drive
WANTS_DATA          equ 1 << 3
READY               equ 1 << 6
BUSY                equ 1 << 7
NO_CHANNEL          equ 0xFF                ; what a port with nothing behind it reads as

READ_SECTORS        equ 0x20
WRITE_SECTORS       equ 0x30
FLUSH_CACHE         equ 0xE7

SETTLE_READS        equ 15                  ; the status is not valid for 400 ns after a command
PATIENCE            equ 100_000_000         ; polls; a drive may have to spin up

struc Drive
    .ports:         resw 1                  ; its channel's first port
    .selector:      resw 1                  ; for the DRIVE port: first or second drive, in LBA mode
endstruc

table drives
    dw      0x1F0, 0xE0, 0x1F0, 0xF0, 0x170, 0xE0, 0x170, 0xF0
endtable

variable drive, Drive_size                  ; the one in use

; Look for a drive that has our mark. Of any other drive, only the first sector is read.
; out:  eax = 1 if there is one, which is now the disk; else 0
proc ata_find_disk, rbx
    alias   candidate, rbx
    mov     candidate.d, drives
.drive:
    mov     eax, [candidate]
    mov     [drive], eax
    call    disk_has_mark
    mov     eax, 1
    je      .done
    add     candidate.d, Drive_size
    cmp     candidate.d, drives + drives.bytes
    jb      .drive
    xor     eax, eax
    mov     [drive], eax
.done:
endproc

; Read sectors from the drive.
; in:   edi = first sector, esi = their count, 1 to 255; rdx = buffer
; out:  eax = 0, or a failure
proc disk_read
    alias   left, r8
    alias   buffer, r9
    mov     left.d, esi
    mov     buffer, rdx
    mov     r10d, READ_SECTORS
    call    begin_transfer
    jnz     .failed
    mov     rdi, buffer
.sector:
    call    await_data
    jnz     .failed
    mov     ecx, SECTOR_BYTES / 2
    rep insw
    dec     left.d
    jnz     .sector
    xor     eax, eax
    return
.failed:
    mov     eax, STORAGE_BAD_DISK
endproc

; Write sectors to the drive. It returns once the drive has flushed its cache.
; in:   edi = first sector, esi = their count, 1 to 255; rdx = buffer
; out:  eax = 0, or a failure
proc disk_write
    alias   left, r8
    alias   buffer, r9
    mov     left.d, esi
    mov     buffer, rdx
    mov     r10d, WRITE_SECTORS
    call    begin_transfer
    jnz     .failed
    mov     rsi, buffer
.sector:
    call    await_data
    jnz     .failed
    mov     ecx, SECTOR_BYTES / 2
.word:
    outsw                                   ; old drives cannot keep up with `rep`
    loop    .word
    dec     left.d
    jnz     .sector
    call    await_success
    jnz     .failed
    mov     al, FLUSH_CACHE
    out     dx, al
    call    await_success
    jnz     .failed
    xor     eax, eax
    return
.failed:
    mov     eax, STORAGE_BAD_DISK
endproc

; Select the drive, and give it a command.
; in:   edi = first sector, esi = their count, r10b = the command
; out:  ZF set if the drive is there, and took it
proc begin_transfer
    changes_only rax, rcx, rdx
    movzx   edx, word [drive + Drive.ports]
    cmp     edx, 1
    jb      .done                           ; no disk was found
    add     edx, DRIVE
    mov     al, [drive + Drive.selector]
    out     dx, al
    call    await_status
    and     al, BUSY | READY | WANTS_DATA
    cmp     al, READY
    jne     .done

    sub     edx, STATUS - SECTOR_COUNT
    mov     eax, edi
    shl     eax, 8
    mov     al, sil
    mov     ecx, DRIVE - SECTOR_COUNT
.register:
    out     dx, al
    shr     eax, 8
    inc     edx
    loop    .register
    add     edx, COMMAND - DRIVE
    mov     al, r10b
    out     dx, al
    xor     eax, eax
.done:
endproc

; Wait until the drive is not busy, or PATIENCE runs out.
; out:  al = its status, dx = the STATUS port
leaf await_status
    changes_only rax, rcx, rdx
    movzx   edx, word [drive + Drive.ports]
    add     edx, STATUS
    mov     ecx, SETTLE_READS
.settle:
    in      al, dx
    loop    .settle
    cmp     al, NO_CHANNEL
    je      .done
    mov     ecx, PATIENCE
.poll:
    in      al, dx
    test    al, BUSY
    loopnz  .poll
.done:
endproc

; Wait until the drive can transfer a sector.
; out:  ZF set if it can; dx = the DATA port
proc await_data
    changes_only rax, rcx, rdx
    call    await_status
    sub     edx, STATUS - DATA
    and     al, BUSY | FAILED | WANTS_DATA
    cmp     al, WANTS_DATA
endproc

; Wait until the drive has finished a command.
; out:  ZF set if it succeeded; dx = the COMMAND port
proc await_success
    changes_only rax, rcx, rdx
    call    await_status
    test    al, BUSY | FAILED | WANTS_DATA
endproc
