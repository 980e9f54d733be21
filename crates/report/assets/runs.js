// The runs, and what can be said of them. An arm is one set of edits, named by their laps.

const [indexLine, ...detailLines] = byId('data').textContent.split('\n');
const [arms, kept, isExact, runs] = JSON.parse(indexLine);
const hasFinal = arms.some(arm => arm.final);
const runById = new Map(runs.map(run => [run.id, run]));
/** For each case, its runs. */
const cases = Map.groupBy(runs, run => run.case);

const mean = list => list.reduce((sum, run) => sum + run.score, 0) / list.length;
const worst = list => list.reduce((one, other) => other.score < one.score ? other : one, list[0]);
const caseName = run => run.held_out ? `${run.case} (held out)` : run.case;
const trend = change => change > 0.05 ? 'better' : change < -0.05 ? 'worse' : 'level';
const atStart = id => cases.get(id).filter(run => arms[run.arm].start);
const atEnd = id => cases.get(id).filter(run => run.stands);

/** The instructions that a run had, in words. */
function armName(run) {
  const { start, final, laps, lap } = arms[run.arm];
  if (start) return 'original instructions';
  if (final) return laps.length ? `all kept edits (${laps.length})` : 'edited instructions';
  const name = lap => kept.includes(lap) ? lap : `${lap} (reverted)`;
  if (laps.length <= 4) return `${laps.length > 1 ? 'edits of laps' : 'edit of lap'} ${laps.map(name).join(', ')}`;
  const others = laps.filter(other => other !== lap);
  const reverted = others.filter(other => !kept.includes(other)).length;
  const rest = `${others.length - reverted} kept${reverted ? ` and ${reverted} reverted` : ''} edits`;
  return lap ? `edit of lap ${name(lap)}, with ${rest}` : rest;
}

/** Where a run stands in the loop. Not every case is run again with the final set of edits. */
function role(run) {
  const { start, final } = arms[run.arm];
  if (final) return 'final';
  if (hasFinal && run.stands) return start ? 'start, as final' : 'as final';
  return start ? 'start' : 'trial';
}

const roleBadge = run => el('span', { class: `badge ${hasFinal && run.stands ? 'after' : ''}` }, role(run));

/** How a case did with a lap's edit and without it, between the two sets of edits that differ least. */
function effect(id, lap) {
  const byArm = [...Map.groupBy(cases.get(id), run => arms[run.arm])];
  const having = byArm.filter(([arm]) => isExact ? arm.lap === lap : arm.laps.includes(lap));
  const lacking = byArm.filter(([arm]) => !arm.laps.includes(lap) && (arm.start || arm.laps.length));
  let best = having.length && { own: having[0][1], apart: Infinity };
  for (const [arm, own] of having) {
    for (const [other, without] of lacking) {
      const extra = other.laps.filter(it => !arm.laps.includes(it)).length;
      const apart = arm.laps.length - other.laps.length + 2 * extra;
      if (apart < best.apart && !(isExact && extra)) best = { own, without, apart };
    }
  }
  if (!best) return null;
  const { own, without, apart } = best;
  const scores = [without, own].filter(Boolean).map(list => Math.round(mean(list))).join(' → ');
  const shared = Boolean(without) && !isExact && apart > 1;
  return {
    view: { run: own[0].id, beside: without?.[0].id },
    change: without ? mean(own) - mean(without) : 0,
    shared,
    words: `${id}: ${scores}${shared ? '*' : ''}`,
  };
}

/** The run that is most worth seeing beside this one: the start's beside any other, and the final one beside that. */
function counterpart(run) {
  const others = list => list.filter(other => other !== run);
  const ends = [others(atStart(run.case)), others(atEnd(run.case)).filter(other => !arms[other.arm].start)];
  const [first, second] = arms[run.arm].start ? ends.reverse() : ends;
  const pool = [first, second, others(cases.get(run.case))].find(list => list.length) ?? [];
  return pool.find(other => other.score !== run.score) ?? pool[0];
}

