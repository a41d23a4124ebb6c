//! A model's streamed response, in each wire format.

#![no_main]

use annals_agents::read_model_stream;

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let pieces = Vec::from_iter(stream.chunks(1 + stream.len() % 61));
    let [whole, in_pieces] = [&[stream][..], &pieces].map(read_model_stream);
    assert_eq!(whole.map(Result::ok), in_pieces.map(Result::ok), "the network's cuts matter");
});
