use std::cell::Cell;

use annals_eventstore::import;
use annals_ingest::Discovery;

use super::{DEVICE, other_writer};
use crate::support::{
    Home,
    history::{Family, History},
};

#[test]
fn two_projectors_racing_an_import_give_what_a_rebuild_gives() {
    let home = Home::new();
    home.with_store(async |store| {
        let imported = Cell::new(false);
        // Through the library, since the command would do the projecting itself.
        let import = async {
            let lock = import::lock_or_give_up(&store, DEVICE, || true).await.unwrap().unwrap();
            for file in Family.files().iter().rev() {
                home.add(file);
                let discovery = Discovery::in_paths(&[home.path("").into()]).unwrap();
                annals_ingest::import(&store, &lock, discovery, &Default::default(), |_| {})
                    .await
                    .unwrap();
            }
            imported.set(true);
        };
        let project = async || {
            let store = other_writer(&store).await;
            while !imported.get() {
                annals_projections::catch_up(&store).await.unwrap();
            }
            annals_projections::catch_up(&store).await.unwrap();
        };
        tokio::join!(import, project(), project());
    });

    assert_eq!(home.totals(), Family::TOTALS);
    let raced = home.answers();
    for rebuild in [home.start("rebuild"), home.start("rebuild")] {
        rebuild.finish().exits(0);
    }
    home.assert_answers(&raced, "after two rebuilds at once");
}
