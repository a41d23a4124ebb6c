//! Images in prompts and from `read_file`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::support::model::{call, say};

/// A PNG of one pixel.
const DOT: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn gallery() -> Home {
    let home = shop();
    for file in ["shop/dot.png", "Desktop/My shot.png", ".ssh/key.png"] {
        home.write(file, BASE64_STANDARD.decode(DOT).unwrap());
    }
    home
}

#[test]
fn images_reach_the_model_in_each_format_are_recorded_and_come_back_on_resume() {
    let home = gallery();
    for wire in Wire::ALL {
        let model = Model::playing([call("read_file", json!({"path": "dot.png"}))]);
        let ran =
            run(&home, &model, &format!("--model {}", wire.model()), "Is @dot.png red?").exits(0);
        let (last, url) = (model.last(), format!("data:image/png;base64,{DOT}"));
        let (image, in_prompt, from_tool) = match wire {
            Wire::Anthropic => (
                json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DOT}}),
                "/messages/0/content/1",
                "/messages/2/content/0/content/1",
            ),
            Wire::Responses => (
                json!({"type": "input_image", "image_url": url, "detail": "auto"}),
                "/input/0/content/1",
                "/input/2/output/1",
            ),
            Wire::Chat => (
                json!({"type": "image_url", "image_url": {"url": url}}),
                "/messages/1/content/1",
                "/messages/4/content/1",
            ),
        };
        assert_eq!([in_prompt, from_tool].map(|at| last.body.pointer(at)), [Some(&image); 2]);

        run(&home, &model, &format!("--resume last --model {}", wire.model()), "Sure?").exits(0);
        assert!(model.last().messages().starts_with(last.messages()));
        let page = home.ok(format!("export {} --format html", session(&ran))).stdout;
        assert_eq!(page.matches(DOT).count(), 2);
    }
    home.ok("verify");
}

#[test]
fn a_dropped_or_attached_image_is_sent_and_one_that_cannot_be_says_why() {
    let home = gallery();
    home.write("shop/broken.png", &BASE64_STANDARD.decode(DOT).unwrap()[..40]);
    let (model, dropped) = (Model::playing([]), home.path("Desktop/My\\ shot.png"));
    for (options, prompt) in
        [("", format!("What is {dropped}")), ("--image dot.png", "What is it?".into())]
    {
        run(&home, &model, options, &prompt).exits(0);
        assert_eq!(model.last().mentions(DOT), 1, "{prompt}");
    }
    run(&home, &model, "", "See @~/.ssh/key.png, @gone.png and @broken.png")
        .exits(0)
        .prints("key.png was not attached: the agent may not read it")
        .prints("gone.png was not attached: No such file")
        .prints("broken.png was not attached: the image is unusable");
    assert_eq!(model.last().mentions("base64"), 0);
    run(&home, &model, "--image cart.py", "Go").exits(2).says("give a .png");
    run(&home, &model, "--image broken.png", "Go").exits(2).says("unusable");
}

#[test]
fn a_model_that_refuses_images_is_told_that_there_was_one() {
    let model = Model::new(|asked| match asked.mentions(DOT) {
        0 => say("I cannot see it."),
        _ => Reply::Refusal(500, "", "image input is not supported"),
    });
    run(&gallery(), &model, "", "Is @dot.png red?").exits(0).prints("takes no images");
    assert_each_has(&model.last().said(), &["you cannot see images"]);
}
