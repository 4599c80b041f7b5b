package analysis

// Episode is a maximal run of one state in the Viterbi path of a sequence.
type Episode struct {
	// Sequence and State are 0-based.
	Sequence, State int
	// Begin and End delimit the steps [Begin, End) of the decoded data.
	Begin, End int
	// Probability is the mean smoothed probability of State over those steps.
	Probability float64
}

// ListEpisodes returns the episodes of each sequence, in time order.
func (d *Decoding) ListEpisodes() (episodes []Episode) {
	data := d.Model.Data()
	for s := range data.Ends {
		for t, end := data.SequenceRange(s); t < end; {
			episode := Episode{Sequence: s, State: int(d.Viterbi[t]), Begin: t}
			for ; t < end && int(d.Viterbi[t]) == episode.State; t++ {
				episode.Probability += d.Smoothed(t, episode.State)
			}
			episode.End, episode.Probability = t, episode.Probability/float64(t-episode.Begin)
			episodes = append(episodes, episode)
		}
	}
	return episodes
}
