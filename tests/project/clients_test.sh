#!/usr/bin/env bash
# Other people's libraries on tine. fft and jxl fail unless their output is the library's own.
PATH=$BUILD/demos:$PATH
export LC_ALL=C
images=/usr/share/libjxl-testdata/jxl

test_fftw_gets_the_same_bits_also_when_it_enters_the_hook_again() {
    expect_equal "$(fft | grep -c 'as fast')" 4
    [[ $(TINE_WORKERS=1 fft 8) == *"loops open at once"* ]] || fail "the hook was not entered again"
    expect_equal "$(TINE_WORKERS=8 fft 16 | grep -c 'as fast')" 4
}

test_libjxl_decodes_its_test_images_to_the_same_pixels() {
    local files=("$images"/*.jxl "$images"/*/*.jxl "$images/flower/flower.png.im_q85_420.jpg")
    expect_equal "$(jxl "${files[@]}" | grep -c 'as fast')" "${#files[@]}"
    TINE_WORKERS=8 jxl "${files[-1]}"
    head -c 400 "$images/blending/cropped_traffic_light.jxl" >cut.jxl
    expect_failure "cut.jxl: it is not a whole" jxl cut.jxl
    expect_failure "absent: No such file" jxl absent
}

test_pzip_makes_zstds_own_frames_on_any_number_of_workers() {
    { seq 1500000 && head -c 3000000 /dev/urandom; } >input
    split -b 4M input block.
    zstd -qc -T1 block.* >expected
    for workers in 1 2 8; do TINE_WORKERS=$workers pzip input | cmp - expected; done
    for size in 0 1 4194304 4194305; do
        head -c "$size" input | pzip --level 1 | zstd -d | cmp - <(head -c "$size" input)
    done
    [[ $(pzip --compare input) == *"as fast"* ]] || fail "--compare"
}

test_pzip_keeps_to_bounded_memory_behind_a_slow_reader() {
    local size=1000000000
    expect_equal "$(head -c $size /dev/zero | TINE_WORKERS=2 prlimit --data=250000000 pzip |
        { sleep 0.5 && zstd -d; } | wc -c)" $size
}

test_pzip_names_what_went_wrong() {
    expect_failure "absent: No such file" pzip absent
    expect_failure ".: Is a directory" pzip .
    expect_failure "standard output: No space left" sh -c 'pzip /dev/zero >/dev/full'
    expect_failure "from 1 to 19" pzip --level 0
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
