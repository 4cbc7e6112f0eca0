; Reading and writing the document on a disk in our own format, which disk.inc describes.
%include "platform/disk.inc"

table disk_mark
    db      DISK_MARK
endtable

variable slot, SLOT_SECTORS * SECTOR_BYTES  ; a copy of the slot last read or written
variable sequences, SLOTS * 4               ; of each slot; 0 if it is unused or damaged
variable last_sequence, 4                   ; the highest of them
variable broken_slots, 4                    ; a bit for each slot that is damaged
variable sequence_seen, 4                   ; the saved document's, when we last opened or saved it
variable disk_format, 1

; Check whether the disk begins with our mark, and note its format in disk_format.
; out:  ZF set if it does
proc disk_has_mark
    xor     edi, edi
    mov     esi, 1
    mov     edx, slot
    call    disk_read
    test    eax, eax
    jnz     .done
    mov     esi, slot
    mov     edi, disk_mark
    mov     ecx, disk_mark.bytes
    repe cmpsb
    lodsb
    mov     [disk_format], al
.done:
endproc

; Read a slot into `slot`, and check it.
; in:   edi = the slot's number
; out:  eax = its sequence number, 0 if it is unused, STORAGE_DAMAGED, or another failure
proc read_slot, rbx
    alias   sector, rbx
    imul    sector.d, edi, SLOT_SECTORS
    add     sector.d, FIRST_SLOT
    mov     edi, sector.d
    mov     esi, 1
    mov     edx, slot
    call    disk_read
    test    eax, eax
    jnz     .done
    cmp     [slot + Record.sequence], eax
    je      .done
    jl      .damaged
    mov     esi, [slot + Record.length]
    cmp     esi, MAX_CONTENTS
    ja      .damaged
    add     esi, SECTOR_BYTES - 1
    shr     esi, SECTOR_BITS
    jz      .check
    lea     edi, [sector + 1]
    mov     edx, slot + Record_size
    call    disk_read
    test    eax, eax
    jnz     .done
.check:
    call    slot_checksum
    cmp     eax, [slot + Record.checksum]
    mov     eax, [slot + Record.sequence]
    je      .done
.damaged:
    mov     eax, STORAGE_DAMAGED
.done:
endproc

; Compute the checksum of the record and the contents that are in `slot`.
; out:  eax = what Record.checksum should be
leaf slot_checksum
    mov     esi, slot + Record.sequence
    mov     edx, [slot + Record.length]
    add     edx, Record_size - Record.sequence
    tail_call checksum
endproc after_jump

; Fill `sequences`, `last_sequence` and `broken_slots` from the disk as it is now.
; out:  eax = 0, or a failure
proc survey_slots, rbx
    alias   number, rbx
    mov     eax, STORAGE_LATER_DISK
    cmp     byte [disk_format], DISK_FORMAT
    jne     .done
    xor     number.d, number.d
    mov     [broken_slots], number.d
    mov     [last_sequence], number.d
.slot:
    mov     edi, number.d
    call    read_slot
    cmp     eax, STORAGE_DAMAGED
    jne     .whole
    bts     [broken_slots], number.d
    xor     eax, eax
.whole:
    test    eax, eax
    js      .done
    mov     [sequences + number * 4], eax
    cmp     eax, [last_sequence]
    jb      .next
    mov     [last_sequence], eax
.next:
    inc     number.d
    cmp     number.d, SLOTS
    jb      .slot
    xor     eax, eax
.done:
endproc

; Choose the slot of a pair that was written last.
; in:   edi = SAVED_PAIR or RESCUED_PAIR
; out:  edi = that slot, eax = its sequence number
leaf newer_slot
    changes_only rax, rdi
    mov     eax, [sequences + rdi * 4 + 4]
    cmp     [sequences + rdi * 4], eax
    adc     edi, 0
    mov     eax, [sequences + rdi * 4]
endproc

; Remember which save is the latest, so that a later one by another program can be noticed.
; out:  eax = 1 if changes were rescued after its last save, else 0
proc disk_open
    call    survey_slots
    test    eax, eax
    jnz     .none
    mov     edi, SAVED_PAIR
    call    newer_slot
    mov     [sequence_seen], eax
    cmp     eax, [last_sequence]
    je      .none
    mov     esi, slot                       ; an empty record means that the changes were discarded
    mov     edx, 1
    call    disk_read_rescued
    test    eax, eax
    jns     .done
.none:
    xor     eax, eax
.done:
endproc

; Read the saved document.
; in:   rsi = buffer, edx = its size
; out:  eax = bytes read, or a failure
leaf disk_read_saved
    mov     edi, SAVED_PAIR
    tail_call read_pair
endproc after_jump

; Read the rescued changes.
; in:   rsi = buffer, edx = its size
; out:  eax = bytes read, or a failure
leaf disk_read_rescued
    mov     edi, RESCUED_PAIR
    tail_call read_pair
endproc after_jump

; Read the contents of the newer slot of a pair.
; in:   edi = SAVED_PAIR or RESCUED_PAIR, rsi = buffer, edx = its size
; out:  eax = bytes read, or a failure
proc read_pair, rbx, rbp, r12
    alias   pair, rbx
    alias   buffer, rbp
    alias   room, r12
    mov     pair.d, edi
    mov     buffer, rsi
    mov     room.d, edx
    call    survey_slots
    test    eax, eax
    jnz     .done
    mov     edi, pair.d
    call    newer_slot
    test    eax, eax
    jz      .nothing_whole
    call    read_slot
    test    eax, eax
    js      .done
    mov     eax, [slot + Record.length]
    cmp     eax, room.d
    cmova   eax, room.d
    mov     ecx, eax
    mov     esi, slot + Record_size
    mov     rdi, buffer
    rep movsb
    return

.nothing_whole:
    mov     ecx, pair.d
    mov     edx, 0b11
    shl     edx, cl
    mov     eax, STORAGE_ABSENT
    test    [broken_slots], edx
    jz      .done
    mov     eax, STORAGE_DAMAGED
.done:
endproc

; Save the document.
; in:   rsi = bytes, edx = their count
; out:  eax = 0, or a failure
leaf disk_save
    mov     edi, SAVED_PAIR
    tail_call write_pair
endproc after_jump

; Write rescued changes. Writing no bytes discards those that were rescued earlier.
; in:   rsi = bytes, edx = their count
; out:  eax = 0, or a failure
leaf disk_rescue
    mov     edi, RESCUED_PAIR
    tail_call write_pair
endproc after_jump

; Write to the older slot of a pair: first the contents, then the record that makes them valid.
; in:   edi = SAVED_PAIR or RESCUED_PAIR, rsi = bytes, edx = their count
; out:  eax = 0, or a failure
proc write_pair, rbx, rbp, r12, r13
    alias   pair, rbx
    alias   bytes, rbp
    alias   length, r12
    alias   sector, r13
    mov     pair.d, edi
    mov     bytes, rsi
    mov     length.d, edx
    mov     eax, STORAGE_TOO_LARGE
    cmp     length.d, MAX_CONTENTS
    ja      .done
    call    survey_slots
    test    eax, eax
    jnz     .done
    mov     edi, pair.d
    call    newer_slot
    cmp     pair.d, SAVED_PAIR
    jne     .fill
    xchg    eax, [sequence_seen]            ; has another program saved? That is reported once.
    cmp     eax, [sequence_seen]
    mov     eax, STORAGE_CHANGED
    jne     .done

.fill:
    xor     edi, 1                          ; the other slot of the pair
    imul    sector.d, edi, SLOT_SECTORS
    add     sector.d, FIRST_SLOT
    mov     edi, slot
    mov     ecx, SLOT_SECTORS * SECTOR_BYTES / 8
    xor     eax, eax
    rep stosq
    mov     edi, slot + Record.sequence
    mov     eax, [last_sequence]
    inc     eax
    stosd
    mov     eax, length.d
    stosd
    mov     ecx, length.d
    mov     rsi, bytes
    rep movsb
    call    slot_checksum
    mov     [slot + Record.checksum], eax

    lea     esi, [length + SECTOR_BYTES - 1]
    shr     esi, SECTOR_BITS
    jz      .record
    lea     edi, [sector + 1]
    mov     edx, slot + Record_size
    call    disk_write
    test    eax, eax
    jnz     .done
.record:
    mov     edi, sector.d
    mov     esi, 1
    mov     edx, slot
    call    disk_write
    mov     ecx, eax
    or      ecx, pair.d
    jnz     .done
    mov     ecx, [slot + Record.sequence]   ; the write succeeded, and was to SAVED_PAIR
    mov     [sequence_seen], ecx
.done:
endproc
