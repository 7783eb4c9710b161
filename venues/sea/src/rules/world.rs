//! Reading and setting the weather, and announcing it when it turns.

use std::sync::Arc;

use serde_json::json;
use tidewire_core::{
    refusal::Refusal,
    space::{Tx, merged},
    text::missing,
};
use tidewire_protocol::Timestamp;

use crate::{
    ask::{Ask, Said, created},
    event::{Audience, Change, News},
    fields::invalid,
    model::Metadata,
    shapes::*,
    state::Sea,
    views,
    weather::{Current, Environment, Source, Water},
};

pub fn aqua(sea: &Sea, _: &Ask, _: Timestamp) -> Result<OfAqua, Refusal> {
    Ok(OfAqua { aqua: views::aqua(sea) })
}

pub fn current(sea: &Sea, _: &Ask, now: Timestamp) -> Result<OfCurrent<Arc<Current>>, Refusal> {
    Ok(OfCurrent { current: sea.weather.current(now) })
}

pub fn public_current(sea: &Sea, _: &Ask, now: Timestamp) -> Result<OfCurrent<Bare<Current>>, Refusal> {
    Ok(OfCurrent { current: Bare(sea.weather.current(now)) })
}

pub fn environment(sea: &Sea, ask: &Ask, now: Timestamp) -> Result<OfEnvironment<Arc<Environment>>, Refusal> {
    ask.participant(sea).map(|_| OfEnvironment { environment: sea.weather.environment(now) })
}

pub fn public_environment(
    sea: &Sea,
    _: &Ask,
    now: Timestamp,
) -> Result<OfEnvironment<Bare<Environment>>, Refusal> {
    Ok(OfEnvironment { environment: Bare(sea.weather.environment(now)) })
}

fn of_current(current: &Current) -> News {
    let metadata = json!({
        "currentId": current.id,
        "currentKey": current.key,
        "currentLabel": current.label,
        "currentSummary": current.summary,
        "currentTone": current.tone,
        "currentSceneHint": current.scene_hint,
        "startsAt": current.starts_at,
        "endsAt": current.ends_at,
        "source": current.source,
    });
    let news = News::new(
        "current.changed",
        Audience::System,
        format!("{}: {}", current.label, current.summary),
        metadata,
    );
    News { scene_hint: current.scene_hint.clone(), ..news.toned(current.tone).in_aquarium() }
}

fn of_environment(Environment { id, water, summary, source, .. }: &Environment) -> News {
    let metadata =
        merged(json!(water), json!({ "environmentId": id, "environmentSummary": summary, "source": source }));
    News::new("environment.changed", Audience::System, summary.clone(), metadata).in_aquarium()
}

pub fn set_current(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfCurrent<Arc<Current>>> {
    ask.host(tx.state())?;
    let (fields, time) = (&ask.fields, |name| ask.fields.time(name)?.ok_or_else(|| missing(name)));
    let current = Arc::new(Current {
        id: tx.next_id("current"),
        key: fields.required("key", 100)?,
        label: fields.required("label", 100)?,
        summary: fields.required("summary", 1000)?,
        tone: fields.required_choice("tone")?,
        scene_hint: fields.text("sceneHint", 200)?,
        starts_at: time("startsAt")?,
        ends_at: time("endsAt")?,
        source: Source::Manual,
        metadata: fields.metadata(Metadata::new())?,
    });
    if current.starts_at >= current.ends_at {
        return Err(invalid("endsAt", "must be after `startsAt`"));
    }
    tx.emit(of_current(&current).with(Change::CurrentSet(current.clone())));
    created(OfCurrent { current })
}

pub fn set_environment(tx: &mut Tx<Sea>, ask: &Ask) -> Said<OfEnvironment<Arc<Environment>>> {
    ask.host(tx.state())?;
    let fields = &ask.fields;
    let degrees = fields.number("waterTemperatureC")?.filter(|degrees| (0.0..=40.0).contains(degrees));
    let water = Water {
        water_temperature_c: (degrees.ok_or_else(|| invalid("waterTemperatureC", "must be from 0 to 40"))?
            * 10.0)
            .round()
            / 10.0,
        clarity: fields.required_choice("clarity")?,
        tide_direction: fields.required_choice("tideDirection")?,
        surface_state: fields.required_choice("surfaceState")?,
        phenomenon: fields.required_choice("phenomenon")?,
    };
    let environment = Arc::new(Environment {
        id: tx.next_id("environment"),
        water,
        summary: fields.text("summary", 1000)?.unwrap_or_else(|| water.describe()),
        source: Source::Manual,
        updated_at: tx.now(),
        metadata: fields.metadata(Metadata::new())?,
    });
    let until = fields.future_time("expiresAt", tx.now())?;
    tx.emit(
        of_environment(&environment).with(Change::EnvironmentSet { environment: environment.clone(), until }),
    );
    created(OfEnvironment { environment })
}

/// Announces what is in force, if followers know something else. After a long stop that is one turn, not all.
pub fn turn_weather(tx: &mut Tx<Sea>) {
    let weather = tx.state().weather.clone();
    let (current, environment) = (weather.current(tx.now()), weather.environment(tx.now()));
    if !weather.has_told(&current.id) {
        tx.emit(
            of_current(&current)
                .with(Change::Announced { current: Some(current.id.clone()), environment: None }),
        );
    }
    let announced = Change::Announced { current: None, environment: Some(environment.id.clone()) };
    if !weather.has_told(&environment.id) {
        tx.emit(of_environment(&environment).with(announced));
    } else if weather.has_told(&current.id) {
        // Nothing has changed, but the deadline must move on.
        tx.emit(announced.into());
    }
}
